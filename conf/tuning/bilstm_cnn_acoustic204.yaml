# @package _global_
# The augmented copies already disturb the inputs, and take longer to learn.
model:
  input_dropout: 0.25
trainer:
  max_epochs: 45
