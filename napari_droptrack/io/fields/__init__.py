"""Readers of 3-D fields. A series is read one time step at once."""
