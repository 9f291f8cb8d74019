# @package _global_
scenario:
  name: emotion
