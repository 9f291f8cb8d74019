_target_: emotune.corpora.ravdess.Ravdess
name: ravdess
path: null
labels: null
speakers: null
sources:
  - url: https://zenodo.org/records/1188976/files/Audio_Speech_Actors_01-24.zip
    checksum: md5:bc696df654c87fed845eb13823edef8a
