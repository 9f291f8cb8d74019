# @package _global_
# The mask makes faint noise and other voices harmless. Rooms and lines each need a copy.
audio:
  normalize: true
  mask_db: 15.0
augment:
  - speed/none+reverb
  - speed/none+babble/ambience/none/none/none+band+codec/none/none
