_target_: emotune.training.optimizers.Ftrl
lr: 0.003
schedule: cosine
