"""Classify each object as a droplet, a satellite, a droplet's content or debris."""
