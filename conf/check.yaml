defaults:
  - train
  - _self_
  - override scenario: auto

augment: []  # the labels are judged on the clips as they are
