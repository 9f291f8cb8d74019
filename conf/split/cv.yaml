kind: cv
folds: 5
test_size: null
validation_folds: 5
seed: ${seed}
