_target_: emotune.corpora.fsdd.Fsdd
name: fsdd
path: null
sources:
  - url: https://github.com/Jakobovski/free-spoken-digit-dataset/archive/v1.0.9.tar.gz
    checksum: sha256:8bc44cde129d505cbbb6b365c09f80c663f2aa77578afc634e6141a2f87100c0
