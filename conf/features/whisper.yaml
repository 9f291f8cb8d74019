_target_: emotune.features.whisper.Whisper
weights:
  name: openai/whisper-small
  revision: null
  precision: auto
layers: [4, 8]
padding: summary
halve_after: null
pooling: mean_std
frames_per_step: 5
