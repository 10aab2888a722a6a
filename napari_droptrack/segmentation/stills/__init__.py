"""The droplets of one picture, from the networks' candidates to refined outlines."""
