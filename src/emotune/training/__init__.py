"""Fitting models to rows of examples."""
