_target_: emotune.report.tracking.Tracker
