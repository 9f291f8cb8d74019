_target_: emotune.training.optimizers.Adam
