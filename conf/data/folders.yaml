_target_: emotune.corpora.folders.Folders
name: folders
path: null
labels: null  # rename, join or drop: {A:anger,B:null}
speakers: null  # a table with a row for each speaker
label_pattern: null  # such as '_([^_]+)$'
speaker_pattern: null  # such as '^([^_]+)_'
label_level: null  # how many folders down the labels are, where that is ambiguous
