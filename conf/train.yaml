defaults:
  - _self_
  - data: demo
  - data@test_data: null
  - features: acoustic204
  - model: bilstm_cnn
  - optimizer: adam
  - split: holdout
  - transcriber: whisper
  - logger: wandb
  # What suits one model on one feature set, where it differs from the model's own defaults.
  - optional tuning: ${model}_${features}
  - scenario: "1"
  - experiment: null

seed: 0
output_dir: null  # a new folder under outputs/
overwrite: false
cache_dir: ${oc.env:EMOTUNE_CACHE,null}  # null: the user's cache folder
workers: null  # one for each core

data:
  batch_size: 32
  train_size: 1.0  # the share of each fold's training part that is fitted on
  skip_bad: false
also: {}  # more corpora to train on: also=NAME also.NAME.path=...

audio:
  rate: 16000
  window_seconds: 5.0
  min_seconds: 0.1
  trim_db: 40.0
  trim_margin: 0.0
  normalize: false
augment: []  # an extra copy of each training clip for each entry, such as [speed,noise]
per_speaker: false

optimizer:
  lr: 0.003
  schedule: cosine

split:
  folds: 5
  test_size: null
  validation_folds: 5
  seed: ${seed}

scenario:
  target: emotion
  classes: null
  positive: null
  stress_score: [anger, fear, sad]
  stress_proxy: [anger, fear, sad]

trainer:
  max_epochs: 30
  patience: null
  accelerator: cpu
  balance: 1.0
  members: 5
  checkpoint_seconds: 30.0
