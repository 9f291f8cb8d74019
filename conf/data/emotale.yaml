_target_: emotune.corpora.emotale.EmoTale
name: emotale
path: null
labels: null
speakers: null
