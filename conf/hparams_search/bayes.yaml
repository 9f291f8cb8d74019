_target_: emotune.search.methods.GaussianProcess
initial_trials: 10
local_searches: 2
