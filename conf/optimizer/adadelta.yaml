_target_: emotune.training.optimizers.Adadelta
