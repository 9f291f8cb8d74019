_target_: emotune.text.whisper.WhisperTranscriber
weights:
  name: openai/whisper-base
  revision: null
  precision: auto
language: null
