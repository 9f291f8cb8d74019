_target_: emotune.models.svm.SVM
kernel: rbf
c: null  # chosen on validation data
gamma: 0.5
