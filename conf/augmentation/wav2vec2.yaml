defaults:
  - whisper
