"""Splits, calibration, scores and the protocol that joins them."""
