"""High-speed cameras' own files."""
