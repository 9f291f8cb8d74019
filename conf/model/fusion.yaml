defaults:
  - bilstm_cnn@speech
  - linear@text
  - /features@text_features: bigram
  - _self_

_target_: emotune.models.fusion.Fusion
