defaults:
  - cv
  - _self_

kind: loso  # leave one speaker out: a fold for each
