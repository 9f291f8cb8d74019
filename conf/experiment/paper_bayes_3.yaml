# @package _global_
# Table V, scenario 3.
defaults:
  - paper
  - _self_
  - override /scenario: "3"
  - override /optimizer: rmsprop

model: {activation: tanh, cnn_filters: 8, dense_units: 214, dropout: 0.099124155, loss: hinge, lstm_units: 12, init: glorot_uniform}
data: {batch_size: 11}
optimizer: {lr: 1.4e-05}
trainer: {max_epochs: 50}
