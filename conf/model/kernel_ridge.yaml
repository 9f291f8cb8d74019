_target_: emotune.models.kernel_ridge.KernelRidge
c: null  # chosen on validation data
gamma: 0.5
