_target_: emotune.report.tracking.WandbTracker
project: emotune
entity: null
log_predictions: false  # true uploads file names and texts
