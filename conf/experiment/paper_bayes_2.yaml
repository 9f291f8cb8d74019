# @package _global_
# Table V, scenario 2.
defaults:
  - paper
  - _self_
  - override /scenario: "2"
  - override /optimizer: adam

model: {activation: relu, cnn_filters: 10, dense_units: 200, dropout: 2.069459761472289e-05, loss: categorical_crossentropy, lstm_units: 32, init: orthogonal}
data: {batch_size: 3}
optimizer: {lr: 1.6e-04}
trainer: {max_epochs: 50}
