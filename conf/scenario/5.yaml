# @package _global_
defaults:
  - override /features: bigram

scenario:
  name: "5"
  positive: happy
  stress_score: [non_happy]
