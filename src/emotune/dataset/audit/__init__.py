"""What in a corpus would make a score misleading."""
