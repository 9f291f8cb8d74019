_target_: emotune.report.tracking.TensorBoardTracker
