_target_: emotune.features.transformers_encoders.Wav2Vec2
weights:
  name: facebook/wav2vec2-base-960h
  revision: null
  precision: auto
layers: [1, 5]
pooling: mean_std
frames_per_step: 5
