# @package hydra.sweeper.params
model.head.c: tag(log, interval(0.03, 100.0))
