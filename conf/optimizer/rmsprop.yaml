_target_: emotune.training.optimizers.RMSprop
