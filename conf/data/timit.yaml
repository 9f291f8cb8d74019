_target_: emotune.corpora.timit.Timit
name: timit
path: null
min_count: 250
