# @package _global_
# As auto, but a corpus of emotions that is chosen as data=NAME takes the paper's scenario 1.
scenario:
  name: default
