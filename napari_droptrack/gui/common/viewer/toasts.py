"""Keep one of napari's warnings from covering the canvas again and again.

With a calibrated and an uncalibrated picture open, napari 0.10 warns of their units whenever any
layer comes or goes, as our overlays do all the time. It has no setting for that.
"""

from functools import cache

from napari._vispy import canvas


@cache
def warn_of_mixed_units_once() -> None:
    show = getattr(canvas, "show_warning", None)
    if show is not None:
        once = cache(show)
        canvas.show_warning = lambda text: (once if "Inconsistent units" in text else show)(text)
