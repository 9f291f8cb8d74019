# @package hydra.sweeper.params
model.c: tag(log, interval(0.03, 100.0))
model.gamma: tag(log, interval(0.02, 4.0))
