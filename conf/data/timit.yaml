_target_: emotune.corpora.timit.Timit
name: timit
path: null
labels: null
speakers: null
min_count: 250
