_target_: emotune.corpora.tess.Tess
name: tess
path: null
labels: null
speakers: null
