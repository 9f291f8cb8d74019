# @package _global_
# The mask makes faint noise and other voices harmless. Rooms need a copy, and lines two.
audio:
  normalize: true
  mask_db: 15.0
augment:
  - speed/none+reverb
  - speed/none+babble/ambience/none/none/none+band+codec/none/none
  - band
