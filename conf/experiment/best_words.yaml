# @package _global_
defaults:
  - override /scenario: words
  - override /features: whisper
  - override /model: linear

features:
  weights:
    name: openai/whisper-base
  layers: [2, 6]
  pooling: start_middle_end
audio:
  normalize: true
