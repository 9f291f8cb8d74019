kind: random  # k folds, or one split with split.test_size
folds: 5
test_size: null
validation_folds: 5
seed: ${seed}
