defaults:
  - cv
  - _self_

kind: random  # ignores speakers
