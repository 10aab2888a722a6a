"""Surfaces of triangles, with their vertices as (z, y, x)."""

import numpy as np

from napari_droptrack.support.compiling import compiled


@compiled
def face_vector(vertices: np.ndarray, faces: np.ndarray, face: int) -> tuple[float, float, float]:
    """Return a triangle's vector area, which is normal to it and as long as its area."""
    a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
    uz, vz = vertices[b, 0] - vertices[a, 0], vertices[c, 0] - vertices[a, 0]
    uy, vy = vertices[b, 1] - vertices[a, 1], vertices[c, 1] - vertices[a, 1]
    ux, vx = vertices[b, 2] - vertices[a, 2], vertices[c, 2] - vertices[a, 2]
    return (uy * vx - ux * vy) / 2, (ux * vz - uz * vx) / 2, (uz * vy - uy * vz) / 2
