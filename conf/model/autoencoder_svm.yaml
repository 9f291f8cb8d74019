defaults:
  - autoencoder: gru
  - svm@head
  - _self_

_target_: emotune.models.autoencoder.AutoencoderClassifier
head:
  kernel: linear
