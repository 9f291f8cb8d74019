# @package hydra.sweeper.params
model.speech.lstm_units: choice(8, 16, 32)
model.speech.dropout: interval(0.0, 0.5)
model.speech.input_dropout: interval(0.0, 0.6)
model.speech.l2: tag(log, interval(1e-6, 1e-2))
optimizer.lr: tag(log, interval(3e-4, 3e-2))
model.text.c: tag(log, interval(0.1, 30.0))
