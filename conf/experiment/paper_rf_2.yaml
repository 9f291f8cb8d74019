# @package _global_
# Table IV, scenario 2.
defaults:
  - paper
  - _self_
  - override /scenario: "2"
  - override /optimizer: adam

model: {activation: tanh, cnn_filters: 7, dense_units: 505, dropout: 0.09813176944163, loss: binary_crossentropy, lstm_units: 32, init: random_uniform}
data: {batch_size: 10}
optimizer: {lr: 0.01}
trainer: {max_epochs: 60}
