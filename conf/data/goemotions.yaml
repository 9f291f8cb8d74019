_target_: emotune.corpora.goemotions.GoEmotions
name: goemotions
path: null
labels: null
speakers: null
sources:
  - url: https://github.com/google-research/google-research/raw/8dadc6c56e2c2e51a9dd7e0d4bf2840922b4b6c0/goemotions/data/train.tsv
    checksum: sha256:1c254a142be5c00e80d819b9ae1bbd36d94b2eeb8f4b1271846508d57e57d9c5
  - url: https://github.com/google-research/google-research/raw/8dadc6c56e2c2e51a9dd7e0d4bf2840922b4b6c0/goemotions/data/dev.tsv
    checksum: sha256:575489c079c9de1097062a01738f998590d6b7ead66dd1c9fd1d2ba01fd8bc62
  - url: https://github.com/google-research/google-research/raw/8dadc6c56e2c2e51a9dd7e0d4bf2840922b4b6c0/goemotions/data/test.tsv
    checksum: sha256:0587b2dd8b27b97352adbfc3fb083d46005c8946657fdc2b1ca8b1cc7f1f8be4
