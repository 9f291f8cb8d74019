_target_: emotune.corpora.cremad.CremaD
name: cremad
path: null
labels: null
speakers: null
