# @package _global_
# The write-up's rate and batch.
optimizer:
  lr: 0.001
data:
  batch_size: 20
trainer:
  max_epochs: 60
