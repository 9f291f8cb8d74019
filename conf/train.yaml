defaults:
  - _self_
  - data: demo
  - data@test_data: null
  - audio: default
  - features: acoustic204
  - model: bilstm_cnn
  - optimizer: adam
  - trainer: default
  - callbacks: none
  - lightning_module: default
  - split: auto
  - transcriber: whisper
  - logger: wandb
  # What suits one model on one feature set, where it differs from the model's own defaults.
  - optional tuning: ${model}_${features}
  - optional augmentation: ${features}
  - scenario: default
  - experiment: null

format_version: 2
seed: 0
output_dir: null  # a new folder under outputs/
overwrite: false
cache_dir: ${oc.env:EMOTUNE_CACHE,null}  # null: the user's cache folder
workers: null  # one for each core
robustness_clips: 80  # test clips that are also scored under noise, echo and the like
report_figures: true  # also write the report's figures as PDF and PNG

data:
  batch_size: 32
  train_size: 1.0  # the share of each fold's training part that is fitted on
  skip_bad: false
also: {}  # more corpora to train on: also=NAME also.NAME.path=...

augment: []  # an extra copy of each training clip for each entry, such as [speed,noise]
per_speaker: false
ensemble: []  # further models, each with its own features, whose logits are weighed in; auto writes these

optimizer:
  lr: 0.003
  schedule: cosine

scenario:
  target: emotion
  targets: null  # for scenario=ratings, the columns to predict; null finds them
  votes: shares  # what classes train on, where raters voted: shares or majority
  classes: null
  positive: null
  stress_score: [anger, fear, sad]
  stress_proxy: [anger, fear, sad]
