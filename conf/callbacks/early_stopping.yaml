early_stopping:
  _target_: pytorch_lightning.callbacks.EarlyStopping
  monitor: val/uar
  mode: max
  patience: 5
  min_delta: 0.0
