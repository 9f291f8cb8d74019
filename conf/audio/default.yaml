rate: 16000
window_seconds: 5.0
min_seconds: 0.1
trim_db: 40.0
trim_margin: 0.0
normalize: false
