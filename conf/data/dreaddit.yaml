_target_: emotune.corpora.dreaddit.Dreaddit
name: dreaddit
path: null
labels: null
speakers: null
sources:
  - url: https://www.cs.columbia.edu/~eturcan/data/dreaddit.zip
    checksum: sha256:6c7d8859764231cca47410d6995d8941ac45b08a446a561923fd73b34f3f61cb
