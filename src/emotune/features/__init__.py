"""Feature sets, and their cached extraction."""
