defaults:
  - autoencoder: gru
  - _self_

_target_: emotune.models.autoencoder.AutoencoderClassifier
head:
  _target_: emotune.models.ann.ANN
  hidden_units: [1024]
  dropout: 0.1
  l2: 0.0001
  label_smoothing: 0.1
