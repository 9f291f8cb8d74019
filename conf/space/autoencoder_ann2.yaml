defaults:
  - autoencoder_ann1
