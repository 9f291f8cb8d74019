_target_: emotune.training.optimizers.Adagrad
lr: 0.003
schedule: cosine
