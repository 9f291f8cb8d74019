_target_: emotune.report.tracking.CsvTracker
