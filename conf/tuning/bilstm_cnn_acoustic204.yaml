# @package _global_
# The augmented copies already disturb the inputs.
model:
  input_dropout: 0.25
