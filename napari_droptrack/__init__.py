"""Droplet shapes, tracks and mixer forecasts. The public names are listed in __init__.pyi."""

import lazy_loader

# Names load on first use, so that napari's start and `droptrack --help` stay quick.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
