# @package _global_
defaults:
  - override /features: whisper
  - override /model: linear

audio:
  normalize: true
  window_seconds: 10.0
