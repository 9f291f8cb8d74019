_target_: emotune.corpora.manifest.Manifest
name: manifest
path: null
labels: null  # rename, join or drop: {A:anger,B:null}
speakers: null  # a table with a row for each speaker
root: null  # the folder that the paths start from, where that is ambiguous
raters: null  # where the names do not show them: the column that names the rater, or [anna,ben]; [] for none
speaker_pattern: null  # such as '^([^_]+)_'
label_pattern: null  # such as '_([^_]+)$'
columns:  # the table's own name for each; null leaves it unread
  path: path
  text: text
  label: label
  speaker: speaker
  sex: sex
  stress: stress
  split: split
  start: start
  end: end
