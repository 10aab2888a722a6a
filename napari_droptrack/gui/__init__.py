"""The napari plugin. Nothing outside this package knows napari, Qt or magicgui."""
