"""Measure the size, area and proportions of drops in 3-D."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from napari_droptrack.outlines.triangles import face_vector
from napari_droptrack.support.compiling import compiled, contiguous
from napari_droptrack.volumes.fields import Drop
from napari_droptrack.volumes.surface_nets import cut_quads_convexly

SPHERE_AREA_FACTOR = (36 * np.pi) ** (1 / 3)  # A sphere's area over its volume to the power 2/3.


def measure_drops(drops: Sequence[Drop]) -> pd.DataFrame:
    """Return a table with a row of measures for each drop.

    The surface at a volume fraction of 0.5 is a little small, so it is scaled to the drop's volume.
    `area` leaves out the part that wets a wall. `sphericity` is Wadell's. The three axes are those
    of the ellipsoid of equal volume whose second moments are in the same proportions.
    """
    volume = np.array([drop.volume for drop in drops], float)
    diameter = np.cbrt(6 / np.pi * volume)
    z, y, x = np.reshape([drop.centre for drop in drops], (-1, 3)).T

    integrals = []
    for drop in drops:
        vertices = contiguous(drop.surface.vertices - drop.centre)
        faces = drop.surface.faces
        if drop.is_surface_net:
            faces = cut_quads_convexly(vertices, faces)
        integrals.append(_surface_integrals(vertices, faces, drop.surface.on_wall))
    area, wetted_area, enclosed_volume = np.reshape(integrals, (-1, 3)).T
    # A drop that is too small to have a surface is taken to be a sphere.
    has_surface = enclosed_volume > 0
    area_scale = enclosed_volume ** (2 / 3)
    area_factor = np.divide(area, area_scale, out=np.zeros(len(drops)), where=has_surface)
    area_factor = np.maximum(area_factor, SPHERE_AREA_FACTOR)  # No shape has less than a sphere.
    wetted_share = np.divide(wetted_area, area, out=np.zeros(len(drops)), where=has_surface)

    variances = np.linalg.eigvalsh(np.reshape([drop.covariance for drop in drops], (-1, 3, 3)))
    # An ellipsoid's axis is √20 standard deviations. The small term keeps every axis above zero.
    axes = np.sqrt(20 * variances.clip(0) + 1e-4 * diameter[:, None] ** 2)
    axes *= diameter[:, None] / np.cbrt(axes.prod(axis=1, keepdims=True))
    thickness, width, length = axes.T
    return pd.DataFrame(
        {
            "z": z,
            "y": y,
            "x": x,
            "volume": volume,
            "area": (1 - wetted_share) * area_factor * volume ** (2 / 3),
            "diameter": diameter,
            "sphericity": SPHERE_AREA_FACTOR / area_factor,
            "length": length,
            "width": width,
            "thickness": thickness,
            "wall": wetted_area > 0,
        }
    )


@compiled
def _surface_integrals(
    vertices: np.ndarray, faces: np.ndarray, on_wall: np.ndarray
) -> tuple[float, float, float]:
    """Return the area, the area on walls, and the enclosed volume by the divergence theorem."""
    area = wetted_area = enclosed_volume = 0.0
    for face in range(len(faces)):
        z, y, x = face_vector(vertices, faces, face)  # The normal, as long as the face's area.
        face_area = np.sqrt(z * z + y * y + x * x)
        area += face_area
        if on_wall[face]:
            wetted_area += face_area
        corner = vertices[faces[face, 0]]
        enclosed_volume += (z * corner[0] + y * corner[1] + x * corner[2]) / 3
    return area, wetted_area, abs(enclosed_volume)
