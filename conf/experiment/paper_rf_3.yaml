# @package _global_
# Table IV, scenario 3.
defaults:
  - paper
  - _self_
  - override /scenario: "3"
  - override /optimizer: adam

model: {activation: sigmoid, cnn_filters: 7, dense_units: 217, dropout: 0.049899, loss: binary_crossentropy, lstm_units: 32, init: glorot_uniform}
data: {batch_size: 14}
optimizer: {lr: 1.0e-06}
trainer: {max_epochs: 60}
