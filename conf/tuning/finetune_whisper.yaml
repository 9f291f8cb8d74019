# @package _global_
defaults:
  - finetune_wav2vec2
  - _self_

features:
  halve_after: 3
