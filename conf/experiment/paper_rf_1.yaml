# @package _global_
# Table IV, scenario 1.
defaults:
  - paper
  - _self_
  - override /scenario: "1"
  - override /optimizer: adam

model: {activation: softmax, cnn_filters: 2, dense_units: 12, dropout: 0.002580695379659, loss: categorical_crossentropy, lstm_units: 12, init: lecun_uniform}
data: {batch_size: 19}
optimizer: {lr: 1.6e-03}
trainer: {max_epochs: 60}
