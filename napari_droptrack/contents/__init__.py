"""What each droplet holds: a network that counts cells and beads too faint to outline."""
