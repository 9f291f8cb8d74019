# @package _global_
defaults:
  - override /features: bigram

scenario:
  name: "4"
  positive: sad
  stress_score: [sad]
