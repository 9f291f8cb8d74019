_target_: emotune.search.methods.TPE
initial_trials: 10
