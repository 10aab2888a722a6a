"""The surface of each drop on a mesh, by the same surface nets as on a grid.

The faces between a core and its neighbours form a staircase. Each corner of it moves to the mean of
the places where the fraction crosses one half, between the centres of the cells around that corner.
Unlike a contour of values averaged to the points, that keeps a film that is one cell thick.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from napari_droptrack.volumes.fields import FREE, SEAM, WALL, Joint, Surface
from napari_droptrack.volumes.geometry import Geometry
from napari_droptrack.volumes.mesh_faces import NONE, Beyond, Faces, cyclic_steps

INNER = -1  # The kind of a face that has the same piece on both its sides.
MIN_CORNER_SHARE = 0.05  # A wall turns a corner where this share of its normals' variance is new.


class Cells(NamedTuple):
    """The cells of a field whose values lie at their centres."""

    centres: np.ndarray
    fractions: np.ndarray
    core: np.ndarray  # The rows of those that are over half full.
    smoothings: int  # How many more times a vertex moves to the mean of its faces' centres.


def surfaces_of(
    faces: Faces, beyond: Beyond, piece_of_core: np.ndarray, geometry: Geometry, cells: Cells | None
) -> tuple[dict[int, Surface], list[Joint]]:
    """Return each piece's surface, and the joints. With no `cells`, the faces stay as they are."""
    piece = piece_of_core[faces.owner]
    other = np.where(beyond.core == NONE, NONE, piece_of_core[beyond.core])
    kinds = np.where(beyond.is_inside, FREE, WALL).astype(np.int8)
    kinds[(other == piece) & (beyond.step == 0)] = INNER
    is_cyclic = (other != NONE) & (beyond.step > 0)
    kinds[is_cyclic] = SEAM
    backward = np.linalg.inv(cyclic_steps(geometry))
    triples = np.unique(np.column_stack([piece, other, beyond.step])[is_cyclic], axis=0).tolist()
    joints = [Joint(first, second, backward[step]) for first, second, step in triples]
    for plane in filter(None, [*geometry.mirrors, geometry.axis]):
        is_on = ~beyond.is_inside & (plane.depth(faces.probes) < 0)
        is_on &= plane.depth(faces.owner_centres) > 0
        kinds[is_on] = SEAM
        if plane is not geometry.axis:
            joints += [
                Joint(one, one, plane.reflection) for one in np.unique(piece[is_on]).tolist()
            ]

    # Pieces that meet at a point each get a vertex of their own there.
    face_of_corner = faces.face_of_corner
    keys = piece[face_of_corner].astype(np.int64) * len(faces.points) + faces.corners
    _, first_corner, vertex = np.unique(keys, return_index=True, return_inverse=True)
    vertices = faces.points[faces.corners[first_corner]]
    if cells is not None:
        around = sparse.csr_array((np.ones(len(vertex)), (vertex, face_of_corner)))
        normals = faces.normals(geometry)
        vertices += _moves(
            vertices, around, _crossings(faces, beyond, backward, cells), kinds, normals
        )
        for _ in range(cells.smoothings):
            vertices += _moves(vertices, around, faces.mean(vertices[vertex]), kinds, normals)

    if geometry.flat_axis is None:  # Each polygon becomes a fan of triangles about its centre.
        elements = np.column_stack(
            [len(vertices) + face_of_corner, vertex, vertex[faces.following]]
        )
        vertices = np.concatenate([vertices, faces.mean(vertices[vertex])])
        piece, kinds = piece[face_of_corner], kinds[face_of_corner]
    else:
        elements = vertex.reshape(-1, 2)
    surface = Surface(vertices, elements, kinds)
    by_piece = pd.Series(piece).groupby(piece).indices.items()
    return {number: surface.only(rows[kinds[rows] != INNER]) for number, rows in by_piece}, joints


def _crossings(faces: Faces, beyond: Beyond, backward: np.ndarray, cells: Cells) -> np.ndarray:
    """Return where the fraction is one half, between the centres on either side of each face."""
    centres, fractions, core, _ = cells
    inner = fractions[core[faces.owner]]
    outer = np.where((beyond.core == NONE) & beyond.is_inside, fractions[beyond.cell], 0)
    steps = backward[beyond.step]
    outer_centres = np.matvec(steps[:, :3, :3], centres[beyond.cell]) + steps[:, :3, 3]
    along = (inner - 0.5) / (inner - outer)
    return faces.owner_centres + along[:, None] * (outer_centres - faces.owner_centres)


def _moves(
    vertices: np.ndarray,
    around: sparse.csr_array,
    targets: np.ndarray,
    kinds: np.ndarray,
    normals: np.ndarray,
) -> np.ndarray:
    """Return each vertex's way to the mean of its free faces' `targets`.

    `around` is the matrix of vertices by their faces.
    """
    is_free = kinds == FREE
    counts = (around @ is_free)[:, None]
    moves = (around @ (targets * is_free[:, None]) - counts * vertices) / np.maximum(counts, 1)
    # A vertex on a side of the domain only slides along it.
    on_side = np.flatnonzero(kinds > FREE)
    sliding = np.flatnonzero((around @ (kinds > FREE) > 0) & (counts[:, 0] > 0))
    units = normals[on_side] / np.linalg.norm(normals[on_side], axis=1, keepdims=True).clip(1e-300)
    products = (units[:, :, None] * units[:, None]).reshape(-1, 9)
    barred = (around[sliding][:, on_side] @ products).reshape(-1, 3, 3)
    onto_barred = np.linalg.pinv(barred, MIN_CORNER_SHARE, hermitian=True) @ barred
    moves[sliding] -= np.matvec(onto_barred, moves[sliding])
    return moves
