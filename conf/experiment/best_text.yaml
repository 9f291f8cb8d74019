# @package _global_
defaults:
  - override /features: text_encoder
  - override /model: linear

trainer:
  balance: 0.5  # for F1; 1.0 gives the best UAR
