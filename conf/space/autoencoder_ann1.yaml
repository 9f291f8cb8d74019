# @package hydra.sweeper.params
# Only the head is searched, so that every trial reuses one autoencoder.
model.head.dropout: interval(0.0, 0.6)
model.head.l2: tag(log, interval(1e-6, 1e-2))
optimizer.lr: tag(log, interval(1e-4, 1e-2))
data.batch_size: int(interval(16, 64))
