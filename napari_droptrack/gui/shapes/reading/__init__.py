"""From napari's layers to frames and outlines, and from files to layers."""
