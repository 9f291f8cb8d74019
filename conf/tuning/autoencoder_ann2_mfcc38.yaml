defaults:
  - autoencoder_ann1_mfcc38
