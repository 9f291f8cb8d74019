_target_: emotune.corpora.savee.Savee
name: savee
path: null
labels: null
speakers: null
