_target_: emotune.training.optimizers.SGD
