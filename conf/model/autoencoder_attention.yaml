defaults:
  - autoencoder_ann1
  - _self_

autoencoder:
  attention: true
