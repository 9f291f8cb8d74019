# @package _global_
defaults:
  - override /features: text_encoder
  - override /model: bilstm_cnn

features:
  weights:
    name: FacebookAI/roberta-large
  layers: [15, 20]
trainer:
  balance: 0.25  # for F1; 1.0 gives the best UAR
