"""Readers of fields. A series is read one step at a time."""
