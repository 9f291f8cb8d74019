defaults:
  - hparams_search: rf
  - train
  - optional space: ${model}
  - _self_
  - optional promising: ${model}
  - override hydra/sweeper: emotune

search:
  trials: 100
  minutes: null  # end early, so that the whole command takes this long
  start: default  # the first trials stay near what is known to work; random draws them from the whole space
  promising: []  # narrower ranges for those trials, written as on the command line
  selection: average  # of the near-best small networks; evidence: one trial, on evidence; highest: the best score
  nested: null  # a search for each test fold; by default, unless split=auto would repeat a search of networks
  folds: 5
  racing: true
  checkpoints: [2, 6, 18]  # epochs at which a trial may be dropped
  keep: 0.3  # the share of trials that pass each checkpoint
  contender: 0.75  # a trial with this share of the leader's gain over chance passes too
  workers: null  # one for each core; under a launcher, the number of jobs
  storage: null  # SQLite in the output folder, or postgresql://user@host/database

hydra:
  mode: MULTIRUN
