"""Readers of 3-D fields. A series is read one step at a time."""
