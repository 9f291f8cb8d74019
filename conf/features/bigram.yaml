_target_: emotune.features.bigram.Bigram
