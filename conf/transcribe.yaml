defaults:
  - train
  - _self_

input: null  # a recording, a folder or a manifest; null takes the corpus in `data`
output: null
columns: {path: path, text: text, label: label, speaker: speaker, start: start, end: end}

hydra:
  help:
    template: |
      emotune transcribe input=PATH output=OUT.csv

      input=PATH                      a recording, a folder or a manifest; rows that have text keep it
      columns.KEY=NAME                a manifest's own name for a column
      data=NAME data.path=PATH        a corpus in place of input, with its labels and speakers
      transcriber.language=de         default: detected for each clip
      transcriber.weights.name=NAME   a Whisper model on the hub, or a folder
      transcriber=witai               send the audio to wit.ai (needs WIT_AI_TOKEN)
      overwrite=true                  replace an existing file
