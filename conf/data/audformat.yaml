_target_: emotune.corpora.audformat.Audformat
name: audformat
path: null
labels: null  # rename, join or drop: {A:anger,B:null}
speakers: null  # a table with a row for each speaker
raters: null  # where the names do not show them: the column that names the rater, or [anna,ben]; [] for none
speaker_pattern: null  # such as '^([^_]+)_'
label_pattern: null  # such as '_([^_]+)$'
columns:  # the database's own name for each; null leaves it unread
  text: text
  label: label
  speaker: speaker
  sex: sex
  stress: stress
  split: split
