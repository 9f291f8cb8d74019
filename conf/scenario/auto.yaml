# @package _global_
# All of the data's labels: emotion, stress, words or ratings, whichever they are.
scenario:
  name: auto
