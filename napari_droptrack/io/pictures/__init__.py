"""Pictures and movies, read a frame at a time."""
