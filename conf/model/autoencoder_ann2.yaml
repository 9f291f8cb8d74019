defaults:
  - autoencoder_ann1
  - _self_

head:
  hidden_units: [1024, 128]
