"""What each outline is: a droplet, a satellite, a droplet's content or debris."""
