# @package _global_
# For ratings of speech. It names no scenario, so it serves raters' votes too.
defaults:
  - override /features: whisper
  - override /model: kernel_ridge

features:
  weights:
    name: openai/whisper-large-v3-turbo
  layers: [15, 20]
  halve_after: 3
  pooling: mean
audio:
  window_seconds: 10.0
augment: []
ensemble:  # pitch and energy add a little that the encoder lacks
  - features:
      _target_: emotune.features.acoustic204.Acoustic204
