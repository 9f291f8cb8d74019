defaults:
  - train
  - _self_
  - override scenario: emotion

input: null  # a recording, a folder or a manifest; null takes the corpus in `data`
output: null
columns: {path: path, text: text, label: label, speaker: speaker, start: start, end: end}
