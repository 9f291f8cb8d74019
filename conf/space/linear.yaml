# @package hydra.sweeper.params
model.c: tag(log, interval(0.01, 100.0))
trainer.balance: interval(0.5, 1.0)
