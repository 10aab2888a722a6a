"""napari's side: which layers are inputs, where they lie, and the mouse and keys on the canvas."""
