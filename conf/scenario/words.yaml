# @package _global_
defaults:
  - override /features: mfcc38
  - override /model: autoencoder_ann1

scenario:
  name: words
  target: word
audio:
  min_seconds: 0.002  # TIMIT's shortest words last a few milliseconds
trainer:
  balance: 0.0  # words are judged by accuracy
