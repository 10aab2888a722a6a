"""Bring a viewer's own copy of either widget to the front."""

from typing import Any

PLUGIN = "napari-droptrack"


def shapes_widget(viewer: Any) -> Any:
    return _widget(viewer, "Droplet Shapes")


def mixer_widget(viewer: Any) -> Any:
    return _widget(viewer, "Mixer Forecast")


def _widget(viewer: Any, name: str) -> Any:
    dock, widget = viewer.window.add_plugin_dock_widget(PLUGIN, name, tabify=True)
    dock.show()
    dock.raise_()
    return widget
