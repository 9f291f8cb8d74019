# @package _global_
# Thousands of inputs and few clips: at the usual settings the input weights memorise the training speakers.
model:
  input_dropout: 0.5
  mixup: 1.0
optimizer:
  lr: 0.001
