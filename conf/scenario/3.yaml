# @package _global_
defaults:
  - override /features: bigram

scenario:
  name: "3"
  positive: fear
  stress_score: [fear]
