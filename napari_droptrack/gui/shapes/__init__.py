"""The Droplet Shapes widget and its parts."""
