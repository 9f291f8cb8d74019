"""Corpus recipes. Each yields the same list of items."""
