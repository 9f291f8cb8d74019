_target_: emotune.corpora.manifest.Manifest
name: manifest
path: null
columns:  # the table's own name for each
  path: path
  text: text
  label: label
  speaker: speaker
  sex: sex
  stress: stress
  split: split
  start: start
  end: end
