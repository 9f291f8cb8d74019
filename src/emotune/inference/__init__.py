"""Saved models and prediction. Imports neither Lightning nor Hydra."""
