"""The measures of drops in 3-D."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from napari_droptrack.outlines.triangles import face_vector
from napari_droptrack.support.compiling import compiled, plain
from napari_droptrack.volumes.fields import Drop

SPHERE = (36 * np.pi) ** (1 / 3)  # its area over its volume to the power of 2/3


def measured(drops: Sequence[Drop]) -> pd.DataFrame:
    """A surface at one half is a little small, so it is scaled to the drop's true volume.

    `area` leaves out what wets a wall. The axes are those of the ellipsoid of equal volume
    whose moments are in the same proportions.
    """
    volume = np.array([drop.volume for drop in drops], float)
    sums = [
        _sums(plain(own.surface.vertices - own.centre), own.surface.faces, own.surface.on_wall)
        for own in drops
    ]
    area, wetted, enclosed = np.reshape(sums, (-1, 3)).T
    is_resolved = enclosed > 0
    ratio = np.divide(area, enclosed ** (2 / 3), out=np.zeros(len(drops)), where=is_resolved).clip(
        SPHERE
    )
    free = 1 - np.divide(wetted, area, out=np.zeros(len(drops)), where=is_resolved)
    spreads = np.linalg.eigvalsh(np.reshape([drop.covariance for drop in drops], (-1, 3, 3)))
    diameter = np.cbrt(6 / np.pi * volume)
    axes = np.sqrt(20 * spreads.clip(0) + 1e-4 * diameter[:, None] ** 2)
    axes *= diameter[:, None] / np.cbrt(axes.prod(axis=1, keepdims=True))
    centres = np.reshape([drop.centre for drop in drops], (-1, 3))
    return pd.DataFrame(
        dict(zip("zyx", centres.T, strict=True))
        | {"volume": volume, "area": free * ratio * volume ** (2 / 3), "diameter": diameter}
        | {"sphericity": SPHERE / ratio}
        | dict(zip(("length", "width", "thickness"), axes.T[::-1], strict=True))
        | {"wall": wetted > 0}
    )


@compiled
def _sums(
    vertices: np.ndarray, faces: np.ndarray, on_wall: np.ndarray
) -> tuple[float, float, float]:
    """The area, the part of it on walls, and the volume within."""
    area = wetted = enclosed = 0.0
    for face in range(len(faces)):
        z, y, x = face_vector(vertices, faces, face)
        own = np.sqrt(z * z + y * y + x * x)
        area += own
        wetted += own * on_wall[face]
        first = faces[face, 0]
        enclosed += (z * vertices[first, 0] + y * vertices[first, 1] + x * vertices[first, 2]) / 3
    return area, wetted, abs(enclosed)
