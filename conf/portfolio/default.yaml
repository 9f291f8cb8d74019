# In the order in which they are tried. benchmarks/portfolio.py ranks them on real corpora.
# One C spares two thirds of the solving. This one suits a clip with three copies, and costs little with none.
families:
  whisper_small:
    source: audio
    cost: 0.018
    download_gb: 1.0
    features: [features=whisper, features.weights.name=openai/whisper-small, "features.layers=[4,10]"]
    candidates:
      layers_4_8_mean: [model=kernel_ridge, model.c=1.5, "features.layers=[4,8]", features.pooling=mean]
      layers_4_10: [model=kernel_ridge, model.c=1.5]
      layers_4_8_linear: [model=linear, "features.layers=[4,8]", features.pooling=mean]
  whisper_medium:
    source: audio
    cost: 0.03
    download_gb: 3.1
    features:
      [features=whisper, features.weights.name=openai/whisper-medium, "features.layers=[8,15]", features.halve_after=3]
    candidates:
      layers_8_15: [model=kernel_ridge, model.c=1.5]
      layers_8_13_mean: [model=kernel_ridge, model.c=1.5, "features.layers=[8,13]", features.pooling=mean]
      layers_8_13_bilstm_cnn: [model=bilstm_cnn, "features.layers=[8,13]", features.pooling=mean]
  whisper_turbo:
    source: audio
    cost: 0.07
    download_gb: 1.6
    features:
      - features=whisper
      - features.weights.name=openai/whisper-large-v3-turbo
      - features.layers=[15,26]
      - features.halve_after=3
    candidates:
      layers_15_26_mean: [model=kernel_ridge, model.c=1.5, features.pooling=mean]
      layers_15_20: [model=kernel_ridge, model.c=1.5, "features.layers=[15,20]"]
  whisper_words:
    source: audio
    targets: [word]
    cost: 0.04
    download_gb: 1.0
    features:
      - features=whisper
      - features.weights.name=openai/whisper-small
      - features.layers=[8,12]
      - features.pooling=start_middle_end
      - audio.trim_margin=0.1
    candidates:
      layers_8_12_linear: [model=linear]
  whisper_base:
    source: audio
    is_fallback: true
    cost: 0.008
    download_gb: 0.3
    features: [features=whisper, features.weights.name=openai/whisper-base, "features.layers=[2,6]"]
    candidates:
      layers_3_5_mean: [model=kernel_ridge, "features.layers=[3,5]", features.pooling=mean]
      layers_2_6_linear: [model=linear]
  acoustic204:
    source: audio
    is_fallback: true
    targets: [emotion, stress, ratings, word]
    cost: 0.007
    features: [features=acoustic204]
    candidates:
      linear: [model=linear]
      bilstm_cnn: [model=bilstm_cnn]
  roberta_base:
    source: text
    cost: 0.03
    download_gb: 0.5
    features: [features=text_encoder, features.weights.name=FacebookAI/roberta-base, "features.layers=[7,12]"]
    candidates:
      layers_7_12_linear: [model=linear]
      layers_7_12: [model=kernel_ridge]
  roberta_large:
    source: text
    cost: 0.08
    download_gb: 1.4
    features: [features=text_encoder, features.weights.name=FacebookAI/roberta-large, "features.layers=[15,20]"]
    candidates:
      layers_15_20_linear: [model=linear]
      layers_15_20: [model=kernel_ridge]
  bigram:
    source: text
    is_fallback: true
    cost: 0.00005
    features: [features=bigram]
    candidates:
      linear: [model=linear]
