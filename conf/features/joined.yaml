defaults:
  - whisper@first
  - acoustic204@second
  - _self_

_target_: emotune.features.joined.Joined
