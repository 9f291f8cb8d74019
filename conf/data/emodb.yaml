_target_: emotune.corpora.emodb.EmoDB
name: emodb
path: null
labels: null
speakers: null
sources:
  - url: https://zenodo.org/records/7447302/files/emodb.zip
    checksum: md5:9d21362dbc5676ef3ab4745d83ced0db
