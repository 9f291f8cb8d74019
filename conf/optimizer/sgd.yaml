_target_: emotune.training.optimizers.SGD
lr: 0.003
schedule: cosine
