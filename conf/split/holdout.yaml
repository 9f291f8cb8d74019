kind: holdout
test_size: 0.2  # of the speakers, unless the data has its own test set
folds: 5
validation_folds: 5
seed: ${seed}
