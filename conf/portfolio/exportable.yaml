# Only models that `emotune export input=audio` or `input=text` can put whole into one graph.
defaults:
  - default
  - _self_

families:
  acoustic204: null
  bigram: null
  mfcc38:
    source: audio
    is_fallback: true
    targets: [emotion, stress, ratings, word]
    cost: 0.002
    features: [features=mfcc38]
    candidates:
      linear: [model=linear]
