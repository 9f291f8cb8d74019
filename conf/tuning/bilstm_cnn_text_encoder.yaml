# @package _global_
defaults:
  - bilstm_cnn_whisper
  - _self_

model:
  label_smoothing: 0.1
data:
  batch_size: 64
trainer:
  max_epochs: 8
