# @package _global_
# Table IV, scenario 4.
defaults:
  - paper
  - _self_
  - override /scenario: "4"
  - override /optimizer: ftrl

model: {activation: relu, cnn_filters: 8, dense_units: 494, dropout: 0.005835585171253, loss: binary_crossentropy, lstm_units: 32, init: lecun_uniform}
data: {batch_size: 21}
optimizer: {lr: 1.0e-06}
trainer: {max_epochs: 60}
