_target_: emotune.corpora.fsdd.Fsdd
name: fsdd
path: null
labels: null
speakers: null
sources:
  - url: https://github.com/Jakobovski/free-spoken-digit-dataset/archive/refs/tags/v1.0.10.tar.gz
    checksum: sha256:1801eae019c063377d98f831d3f93574f259475df7332bb0e3d1b080fb5e6959
    contents: '*/recordings/*.wav'
