# @package _global_
# Steady noise does an encoder no harm. Each copy costs as much as the clip, and auto takes the first ones that fit.
audio:
  normalize: true
augment:
  - speed/none+reverb
  - band
  - crosstalk
