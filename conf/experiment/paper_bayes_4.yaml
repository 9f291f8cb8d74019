# @package _global_
# Table V, scenario 4.
defaults:
  - paper
  - _self_
  - override /scenario: "4"
  - override /optimizer: rmsprop

model: {activation: tanh, cnn_filters: 6, dense_units: 267, dropout: 0.63231827967, loss: binary_crossentropy, lstm_units: 12, init: lecun_uniform}
data: {batch_size: 23}
optimizer: {lr: 1.2e-07}
trainer: {max_epochs: 30}
