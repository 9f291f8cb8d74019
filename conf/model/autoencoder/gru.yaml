_target_: emotune.models.autoencoder.AutoencoderSettings
code_units: 256
attention: false
frames_per_step: 6
input_dropout: 0.2
epochs: 15
lr: 0.001
batch_size: 20
