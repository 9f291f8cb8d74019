# The data's own test set. Without one, cross-validation, or a holdout where the data is so large that it is steady.
defaults:
  - cv
  - _self_

kind: auto
