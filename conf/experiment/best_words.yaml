# @package _global_
defaults:
  - override /scenario: words
  - override /features: whisper
  - override /model: linear

features:
  layers: [8, 12]
  pooling: start_middle_end
audio:
  trim_margin: 0.1
