"""Cleaning and transcription."""
