"""Compiled operators for training on the CPU."""
