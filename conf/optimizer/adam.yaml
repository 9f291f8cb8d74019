_target_: emotune.training.optimizers.Adam
lr: 0.003
schedule: cosine
