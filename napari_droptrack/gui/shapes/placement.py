"""Where and when a layer lies in the viewer."""

from typing import Any

import numpy as np

from napari_droptrack.outlines.calibration import unit_size


def placement(layer: Any, axes: slice = np.s_[-2:]) -> dict[str, Any]:
    """Keywords that lay a new layer exactly over this one's last axes."""
    placed: dict[str, Any] = {
        name: tuple(getattr(layer, name)[axes]) for name in ("scale", "translate", "units")
    }
    # Whatever scale and translate leave unexplained, such as a rotation, goes in the affine.
    size = len(placed["scale"])
    corners = np.vstack([np.eye(size), np.zeros(size)])
    padded = np.pad(corners, ((0, 0), (layer.ndim - size, 0)))
    world = np.array([layer.data_to_world(corner) for corner in padded])[:, axes]
    plain = corners * placed["scale"] + placed["translate"]
    if not np.allclose(world, plain):
        ones = np.ones((size + 1, 1))
        placed["affine"] = np.linalg.solve(np.hstack([plain, ones]), np.hstack([world, ones])).T
    return placed


def bring_into_view(viewer: Any, layer: Any, point: np.ndarray) -> None:
    """Pan to a (y, x) point of the layer, unless it is well within view."""
    camera = viewer.scene.camera
    place = np.array(layer.data_to_world(np.pad(point, (layer.ndim - 2, 0)))[-2:])
    if (
        np.abs(place - camera.center[-2:]) * camera.zoom > 0.45 * np.array(viewer.canvas.size)
    ).any():
        camera.center = (*camera.center[:-2], *place)


def fill_view(viewer: Any, layer: Any) -> None:
    """napari's own reset makes room for hidden layers too."""
    low, high = layer.extent.world[:, -2:]
    camera = viewer.scene.camera
    camera.center = (*camera.center[:-2], *(low + high) / 2)
    camera.zoom = 0.95 * np.min(viewer.canvas.size / (high - low + layer.extent.step[-2:]))


class Clock:
    """Converts between the slider's position and a layer's frames, whatever other layers do."""

    def __init__(self, viewer: Any, layer: Any, axes: str) -> None:
        self._dims = viewer.dims
        self._layer = layer
        self.axis = axes.index("T") - len(axes) if "T" in axes else None

    def _line(self) -> tuple[float, float]:
        """The slider's position at frame 0, and its change per frame."""
        layer = self._layer
        shown = self._dims.units
        ratio = unit_size(str(layer.units[self.axis]), str(shown[self.axis])) if shown else None
        start, end = (
            layer.data_to_world(t * np.eye(layer.ndim)[self.axis])[self.axis] for t in (0, 1)
        )
        return start * (ratio or 1), (end - start) * (ratio or 1)

    @property
    def frame(self) -> int:
        if self.axis is None or self._dims.ndim < -self.axis:
            return 0
        start, step = self._line()
        return round((self._dims.point[self.axis] - start) / step)

    def go_to(self, frame: int) -> None:
        if self.axis is not None and self._dims.ndim >= -self.axis:
            start, step = self._line()
            self._dims.set_point(self._dims.ndim + self.axis, start + step * frame)
