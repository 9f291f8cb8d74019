defaults:
  - svm
