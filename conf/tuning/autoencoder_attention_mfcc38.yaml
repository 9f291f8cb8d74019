# @package _global_
defaults:
  - autoencoder_ann1_mfcc38
