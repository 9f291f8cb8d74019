# @package _global_
# The best recipe that needs no pretrained model.
defaults:
  - override /features: acoustic204
  - override /model: svm
