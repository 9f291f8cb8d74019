# @package _global_
defaults:
  - acoustic204
