_target_: emotune.training.optimizers.Adadelta
lr: 0.003
schedule: cosine
