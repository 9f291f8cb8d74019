# @package _global_
# Table V, scenario 1.
defaults:
  - paper
  - _self_
  - override /scenario: "1"
  - override /optimizer: rmsprop

model: {activation: selu, cnn_filters: 3, dense_units: 305, dropout: 0.0015794629720744, loss: categorical_crossentropy, lstm_units: 16, init: truncated_normal}
data: {batch_size: 26}
optimizer: {lr: 1.1e-03}
trainer: {max_epochs: 30}
