# @package _global_
defaults:
  - override /features: text_encoder
  - override /model: kernel_ridge

features:
  weights:
    name: FacebookAI/roberta-large
  layers: [15, 20]
