# @package _global_
defaults:
  - override /features: bigram

scenario:
  name: "2"
  positive: anger
  stress_score: [anger]
