"""Finding the drops of a 3-D field, and measuring their volumes and surfaces."""
