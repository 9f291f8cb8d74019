# @package _global_
# Table V, scenario 5.
defaults:
  - paper
  - _self_
  - override /scenario: "5"
  - override /optimizer: adam

model: {activation: sigmoid, cnn_filters: 6, dense_units: 288, dropout: 0.701651690311, loss: mae, lstm_units: 16, init: random_uniform}
data: {batch_size: 12}
optimizer: {lr: 1.7e-05}
trainer: {max_epochs: 60}
