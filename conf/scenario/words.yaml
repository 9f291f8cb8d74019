# @package _global_
defaults:
  - override /features: mfcc38
  - override /model: autoencoder_ann1

scenario:
  name: words
  target: word
audio:
  min_seconds: 0.002  # TIMIT's shortest words last a few milliseconds
  detector: none  # and it cannot judge so little
  normalize: false
  mask_db: null
augment: []
trainer:
  balance: 0.0  # words are judged by accuracy
