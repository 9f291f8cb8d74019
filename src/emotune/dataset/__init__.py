"""Checked items, their twins and their splits."""
