_target_: emotune.search.methods.RandomForest
initial_trials: 10
trees: 10
challengers: 500
local_searches: 2
local_steps: 8
random_share: 0.1
