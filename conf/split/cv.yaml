kind: cv
folds: 5  # split=auto makes fewer when there are fewer speakers
test_size: null  # with split=auto or split=random, one test set of this share in place of folds
validation_folds: 5
seed: ${seed}
train_where: null  # such as {language:DK}, or {age:[7,9],sex:female}
test_where: null
