model_checkpoint:
  _target_: pytorch_lightning.callbacks.ModelCheckpoint
  dirpath: checkpoints  # in each fit's folder
  monitor: val/uar
  mode: max
  save_top_k: 1
  save_last: false
