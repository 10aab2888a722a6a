"""What the widgets share: Qt parts here, and a folder each for the viewer, state and panels."""
