_target_: emotune.search.methods.Random
