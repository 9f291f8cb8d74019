# @package _global_
defaults:
  - override /features: whisper
  - override /model: svm

features:
  weights:
    name: openai/whisper-medium
  layers: [8, 13]
  halve_after: 3
audio:
  window_seconds: 10.0
