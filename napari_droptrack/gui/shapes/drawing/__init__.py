"""The layers that Droplet Shapes draws over a picture, and that the user draws on."""
