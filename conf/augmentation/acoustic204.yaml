# @package _global_
# Pauses, jitter and the like are the first to go in a real room, so this set needs a mask and a copy of each kind.
audio:
  normalize: true
  mask_db: 15.0
augment:
  - speed/none+reverb
  - speed/none+babble/babble/ambience
  - speed/none+band+codec/none/none
