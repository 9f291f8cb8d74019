# @package _global_
# What all of the paper's columns share: its audio, its train size, and none of this project's additions.
audio:
  rate: 44100
  detector: check
  normalize: false
  mask_db: null
augment: []
data:
  train_size: 0.9
model:
  l2: 1.0e-06
  input_dropout: 0.0
  label_smoothing: 0.0
  mixup: 0.0
optimizer:
  schedule: constant
trainer:
  max_epochs: 30
  patience: null
  members: 1
