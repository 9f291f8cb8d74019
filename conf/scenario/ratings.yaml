# @package _global_
# Numbers in place of classes: scenario.targets=[arousal,valence]
scenario:
  name: ratings
  target: ratings
