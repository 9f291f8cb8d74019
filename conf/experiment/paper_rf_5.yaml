# @package _global_
# Table IV, scenario 5.
defaults:
  - paper
  - _self_
  - override /scenario: "5"
  - override /optimizer: rmsprop

model: {activation: selu, cnn_filters: 3, dense_units: 400, dropout: 0.2217270034368, loss: binary_crossentropy, lstm_units: 32, init: truncated_normal}
data: {batch_size: 16}
optimizer: {lr: 1.0e-06}
trainer: {max_epochs: 30}
