# @package search
# The part of Table III where networks learn. Elsewhere, most stay at chance.
promising:
  - model.activation=choice(selu, linear, leaky_relu, tanh)
  - data.batch_size=int(interval(24, 64))
  - model.cnn_filters=int(interval(8, 10))
  - data.train_size=choice(0.9)
  - model.dense_units=int(interval(64, 384))
  - model.dropout=interval(0.15, 0.5)
  - trainer.max_epochs=choice(30, 60)
  - model.l2=choice(0.001, 0.0001)
  - optimizer.lr=tag(log, interval(0.002, 0.008))
  - model.loss=choice(categorical_crossentropy)
  - model.lstm_units=choice(16, 32)
  - optimizer=choice(adam)
  - model.init=choice(glorot_uniform, lecun_uniform)
