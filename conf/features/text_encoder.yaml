_target_: emotune.features.transformers_encoders.TextEncoder
weights:
  name: FacebookAI/roberta-base
  revision: null
  precision: auto
layers: [7, 12]
pooling: mean
