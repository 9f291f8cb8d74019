_target_: emotune.training.optimizers.Adagrad
