"""Series of 3-D fields, read one time at a time."""
