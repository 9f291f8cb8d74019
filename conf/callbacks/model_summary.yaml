model_summary:
  _target_: pytorch_lightning.callbacks.ModelSummary
  max_depth: 3
