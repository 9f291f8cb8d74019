_target_: emotune.models.bilstm_cnn.BiLSTMCNN
# Table III
lstm_units: 16
cnn_filters: 10
dense_units: 128
activation: selu
dropout: 0.3
l2: 0.003
init: glorot_uniform
loss: categorical_crossentropy
# Beyond the paper
step_units: 16
input_dropout: 0.4
input_gain: 1.0
label_smoothing: 0.3
mixup: 0.0
