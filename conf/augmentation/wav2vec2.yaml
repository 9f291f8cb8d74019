# @package _global_
defaults:
  - whisper
