"""Networks and the yardstick classifiers."""
