"""The tabs that only Droplet Shapes has."""
