# @package _global_
optimizer:
  lr: 0.00005
  schedule: one_cycle
trainer:
  max_epochs: 2
  members: 1
split:
  validation_folds: 10  # one member learns from all but one of them
