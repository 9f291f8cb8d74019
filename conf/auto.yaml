defaults:
  - sweep
  - portfolio: default
  - _self_
  - override space: none
  - override scenario: auto

search:
  minutes: 10
  racing: false
  nested: true

audio:
  window_seconds: 10.0
  normalize: true
robustness_clips: 40

hydra:
  mode: MULTIRUN
