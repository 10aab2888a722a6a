"""Surfaces of triangles, with their vertices as (z, y, x)."""

import numpy as np

from napari_droptrack.support.compiling import compiled


@compiled
def face_vector(vertices: np.ndarray, faces: np.ndarray, face: int) -> tuple[float, float, float]:
    """Normal to it, and as long as its area."""
    a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
    uz, uy, ux = (
        vertices[b, 0] - vertices[a, 0],
        vertices[b, 1] - vertices[a, 1],
        vertices[b, 2] - vertices[a, 2],
    )
    vz, vy, vx = (
        vertices[c, 0] - vertices[a, 0],
        vertices[c, 1] - vertices[a, 1],
        vertices[c, 2] - vertices[a, 2],
    )
    return (uy * vx - ux * vy) / 2, (ux * vz - uz * vx) / 2, (uz * vy - uy * vz) / 2
