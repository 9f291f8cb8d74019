# @package _global_
# An encoder has heard noise before, and each copy costs as much as the clip.
audio:
  normalize: true
augment:
  - reverb/band+babble/ambience/none/none
