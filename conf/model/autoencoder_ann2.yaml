defaults:
  - autoencoder_ann1
  - _self_

head:
  hidden_units: [256, 128]
