defaults:
  - cv
  - _self_

kind: holdout
test_size: 0.2  # of the speakers, unless the data has its own test set
