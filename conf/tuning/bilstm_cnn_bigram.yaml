# @package _global_
# Embeddings overfit within a few passes, and how few depends on the corpus, so validation stops the training.
model:
  dense_units: 32
  activation: tanh
  l2: 1.0e-06  # a strong one flattens the kernels before the embeddings, which start at zero, can learn
  input_dropout: 0.2
  label_smoothing: 0.0
data:
  batch_size: 64
optimizer:
  lr: 0.002
  schedule: constant
trainer:
  patience: 2
