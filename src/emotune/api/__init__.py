"""Composes the config, and holds the one definition of a run and of a sweep."""
