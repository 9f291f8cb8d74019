_target_: emotune.training.optimizers.RMSprop
lr: 0.003
schedule: cosine
