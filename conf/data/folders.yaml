_target_: emotune.corpora.folders.Folders
name: folders
path: null
speaker_pattern: null  # such as '^([^_]+)_'
label_level: null  # how many folders down the labels are, where that is ambiguous
