_target_: emotune.corpora.tess.Tess
name: tess
path: null
