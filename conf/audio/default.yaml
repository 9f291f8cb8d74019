rate: 16000
window_seconds: 5.0
min_seconds: 0.1
detector: trim  # the speech detector finds the speech; check: it only refuses other sound; none
trim_db: 40.0
trim_margin: 0.0
normalize: false  # conf/augmentation/ turns this and the mask on for the feature sets that gain by them
mask_db: null  # pink noise this far below the speech, which hides fainter backgrounds from the features
