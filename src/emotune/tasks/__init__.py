"""What is particular to a kind of target: its losses, scores, calibration and prediction columns."""
