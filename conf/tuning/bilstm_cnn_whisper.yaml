# @package _global_
# Thousands of inputs and few clips: random input weights stay as noise, and trained ones memorise the speakers.
model:
  input_gain: 0.05
  input_dropout: 0.7
optimizer:
  lr: 0.001
trainer:
  max_epochs: 20
