# @package _global_
model:
  dense_units: 32
  activation: tanh
  l2: 0.0001
  input_dropout: 0.2
  label_smoothing: 0.1
trainer:
  max_epochs: 4
