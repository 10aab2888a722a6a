"""Drops in 3-D fields: which cells are whose, and their surfaces and measures."""
