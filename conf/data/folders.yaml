_target_: emotune.corpora.folders.Folders
name: folders
path: null
speaker_pattern: null  # such as '^([^_]+)_'
