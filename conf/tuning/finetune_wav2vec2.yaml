# @package _global_
defaults:
  - finetune_text_encoder
  - _self_

model:
  frame_dropout: 0.5  # neighbouring frames say much the same, and all of them together let the layers memorise a clip
optimizer:
  lr: 0.0001
data:
  batch_size: 16
trainer:
  max_epochs: 6
