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
ensemble:  # each adds about 0.01 of CCC to arousal or to valence
  - features:
      _target_: emotune.features.acoustic204.Acoustic204
  - features:
      _target_: emotune.features.whisper.Whisper
      weights: {name: openai/whisper-medium, revision: null, precision: auto}
      layers: [8, 13]
      padding: summary
      halve_after: 3
      pooling: mean_std
      frames_per_step: 5
