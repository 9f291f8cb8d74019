kind: random  # k folds, or one split with split.test_size
