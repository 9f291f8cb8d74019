# @package _global_
scenario:
  name: stress
  target: stress
