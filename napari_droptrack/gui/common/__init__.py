"""What both widgets are built from."""
