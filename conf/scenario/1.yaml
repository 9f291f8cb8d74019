# @package _global_
scenario:
  name: "1"
  classes: [anger, fear, sad, happy]
