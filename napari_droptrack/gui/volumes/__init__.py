"""Drop Volumes: drops in 3-D fields."""
