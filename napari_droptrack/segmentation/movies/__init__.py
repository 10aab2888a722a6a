"""The droplets of a movie, with the networks run only where something has changed."""
