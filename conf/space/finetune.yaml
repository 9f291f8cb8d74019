# @package hydra.sweeper.params
optimizer.lr: tag(log, interval(0.00002, 0.0005))
model.layer_decay: interval(0.7, 1.0)
model.dropout: interval(0.0, 0.3)
model.label_smoothing: interval(0.0, 0.2)
