_target_: emotune.training.optimizers.Ftrl
