"""Model files, with a module for each kind."""
