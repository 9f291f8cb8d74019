# @package _global_
defaults:
  - override /features: whisper  # or text_encoder, when the data has no recordings

model:
  _target_: emotune.models.finetune.Finetune
  trained_layers: null  # counted down from the last of features.layers; null trains all of those
  lora_rank: null  # such as 16, to train low-rank adapters in place of the layers' own weights
  layer_decay: 0.9  # each layer's rate, as a share of that of the layer above; the top one has optimizer.lr
  head_lr: 0.01
  probe_c: 1.0  # of the linear probe that the head starts from
  dropout: 0.1
  frame_dropout: 0.0
  label_smoothing: 0.1
  loss: categorical_crossentropy
