# @package _global_
# All of the data's labels: emotion, stress or words, whichever they are.
scenario:
  name: auto
