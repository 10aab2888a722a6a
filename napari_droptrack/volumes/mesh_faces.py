"""The faces around the drops' cores on a mesh, and what lies beyond each of them.

In a 2-D field a face is an edge. Cells that share no whole face, as at a change of refinement or a
cyclic side, are found by probing a point just beyond the face.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.spatial import KDTree

from napari_droptrack.volumes.fields import Mesh
from napari_droptrack.volumes.geometry import Geometry, moved

NONE = -1  # In place of an index.
LEVEL = "level"  # Of point data: an array that is 0 at the drops' edge, and at most 1.
JUST_INSIDE = 1e-6  # The level at which it is cut.
PROBE_DISTANCE = 0.2  # Beyond a face, as a share of its distance from its cell's centre.


class Faces(NamedTuple):
    """Polygons whose corners run anticlockwise, as seen from outside their cell."""

    corners: np.ndarray  # Indices of `points`, face after face.
    counts: np.ndarray  # The number of each face's corners.
    points: np.ndarray  # Of the cores.
    owner: np.ndarray  # Each face's core cell.
    owner_centres: np.ndarray

    @property
    def starts(self) -> np.ndarray:
        return np.cumsum(self.counts) - self.counts

    @property
    def face_of_corner(self) -> np.ndarray:
        return np.arange(len(self.counts)).repeat(self.counts)

    @property
    def following(self) -> np.ndarray:
        """For each row of `corners`, the row of the next corner of its face."""
        following = np.arange(1, len(self.corners) + 1)
        following[self.starts + self.counts - 1] = self.starts
        return following

    def mean(self, at_corners: np.ndarray) -> np.ndarray:
        """Average (corners, 3) values over each face."""
        return np.add.reduceat(at_corners, self.starts) / self.counts[:, None]

    @property
    def centres(self) -> np.ndarray:
        return self.mean(self.points[self.corners])

    @property
    def probes(self) -> np.ndarray:
        centres = self.centres
        return centres + PROBE_DISTANCE * (centres - self.owner_centres)

    def normals(self, geometry: Geometry) -> np.ndarray:
        """Return a vector along each face's normal, by Newell's method."""
        if geometry.flat_axis is not None:
            return geometry.outward(self.points[self.corners.reshape(-1, 2)])
        spokes = self.points[self.corners] - self.centres[self.face_of_corner]
        return self.mean(np.cross(spokes, spokes[self.following]))


class Beyond(NamedTuple):
    """What lies beyond each face."""

    is_inside: np.ndarray  # Whether the domain goes on there, if only through a cyclic side.
    cell: np.ndarray  # The mesh's cell there, or NONE.
    core: np.ndarray  # The core cell there, or NONE.
    step: np.ndarray  # The row of `cyclic_steps` that leads to it.


def cyclic_steps(geometry: Geometry) -> list[np.ndarray]:
    """Return the identity, and the isometries that lead through each cyclic side."""
    return [np.eye(4), *geometry.cyclic, *map(np.linalg.inv, geometry.cyclic)]


def points_of(data: Any) -> np.ndarray:
    return np.asarray(data.points, float)[:, ::-1]  # VTK's order is x, y, z.


def centres_of(cells: Any) -> np.ndarray:
    return points_of(cells.cell_centers(vertex=False))


def incidence(cells: Any) -> sparse.csr_array:
    """Return the matrix of cells by points, with a 1 for each corner."""
    corners = cells.cell_connectivity
    ones = np.ones(len(corners), np.int8)
    return sparse.csr_array((ones, corners, cells.cell_offsets), (cells.n_cells, cells.n_points))


def boundary_of(cores: Any, centres: np.ndarray, labels: np.ndarray, geometry: Geometry) -> Faces:
    """Return the faces that no two core cells of one label share."""
    cores = cores.copy(deep=False)
    cores.clear_data()
    cores.point_data["point"] = np.arange(cores.n_points)
    cores.cell_data["cell"] = np.arange(cores.n_cells)
    groups = pd.Series(labels).groupby(labels).indices
    parts = [cores] if len(groups) == 1 else map(cores.extract_cells, groups.values())
    corners, counts, owner = (
        np.concatenate(column) for column in zip(*(_skin(p, geometry) for p in parts), strict=True)
    )
    faces = Faces(corners, counts, points_of(cores), owner, centres[owner])
    # A file's cells may be wound either way, so each face is turned away from its cell's centre.
    is_inward = np.vecdot(faces.normals(geometry), faces.centres - faces.owner_centres) < 0
    face, rows = faces.face_of_corner, np.arange(len(corners))
    reversed_rows = (2 * faces.starts + counts - 1)[face] - rows
    return faces._replace(corners=corners[np.where(is_inward[face], reversed_rows, rows)])


def _skin(cells: Any, geometry: Geometry) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    skin = cells.extract_surface(algorithm="dataset_surface", nonlinear_subdivision=0)
    if geometry.flat_axis is not None:
        skin = skin.extract_feature_edges(
            feature_edges=False, manifold_edges=False, non_manifold_edges=False
        )
    corners = incidence(skin.cast_to_unstructured_grid())
    return skin["point"][corners.indices], np.diff(corners.indptr), skin.cell_data["cell"]


def beyond_cells(
    faces: Faces, cores: Any, mesh: Mesh, core: np.ndarray, geometry: Geometry
) -> Beyond:
    """Look beyond the faces of `cores`, which are the rows `core` of the mesh's cells."""
    cells = mesh.cells
    corners = cores.point_data["vtkOriginalPointIds"][faces.corners]
    by_face = sparse.csr_array(
        (np.ones(len(corners), np.int8), (corners, faces.face_of_corner)),
        (cells.n_points, len(faces.counts)),
    )
    shared = (incidence(cells) @ by_face).tocoo()
    is_neighbour = shared.data >= faces.counts[shared.col]
    is_neighbour &= shared.row != core[faces.owner[shared.col]]
    cell = np.full(len(faces.counts), NONE)
    cell[shared.col[is_neighbour]] = shared.row[is_neighbour]
    step = np.zeros(len(cell), int)
    unmatched = cell == NONE
    cell[unmatched], step[unmatched] = _probe(faces, unmatched, mesh, geometry)
    core_row = np.full(cells.n_cells + 1, NONE)  # The last entry serves NONE.
    core_row[core] = np.arange(len(core))
    return Beyond(cell != NONE, cell, core_row[cell], step)


def beyond_level(faces: Faces, cores: Any, mesh: Mesh, geometry: Geometry) -> Beyond:
    """Look beyond the faces of `cores`, which were cut from the mesh at the drops' edge."""
    levels = cores.point_data[LEVEL][faces.corners]
    is_uncut = np.maximum.reduceat(levels, faces.starts) > 2 * JUST_INSIDE
    cell, core, step = np.full((3, len(is_uncut)), [[NONE], [NONE], [0]])
    cell[is_uncut], step[is_uncut] = _probe(faces, is_uncut, mesh, geometry)
    # The level is continuous, so a core goes on beyond any face that was not cut from it.
    goes_on = cell != NONE
    steps = np.array(cyclic_steps(geometry))[step[goes_on]]
    places = np.matvec(steps[:, :3, :3], faces.probes[goes_on]) + steps[:, :3, 3]
    if len(places):
        _, core[goes_on] = KDTree(centres_of(cores)).query(places)
    return Beyond(goes_on | ~is_uncut, cell, core, step)


def _probe(
    faces: Faces, is_chosen: np.ndarray, mesh: Mesh, geometry: Geometry
) -> tuple[np.ndarray, np.ndarray]:
    """Return the cell just beyond each chosen face, and the cyclic step that leads to it."""
    import pyvista

    rows = np.arange(np.count_nonzero(is_chosen))
    if len(rows) == 0:
        return rows, rows
    steps = cyclic_steps(geometry)
    images = np.concatenate([moved(faces.probes[is_chosen], step) for step in steps])
    found = containing_cells(mesh.cells, pyvista.PointSet(images[:, ::-1])).reshape(len(steps), -1)
    centres = centres_of(mesh.cells) if mesh.on_points else mesh.sites
    starts, normals = faces.centres[is_chosen], faces.normals(geometry)[is_chosen]
    # Beyond a warped wall, VTK may find the face's own cell or the one beside it.
    for cells, step in zip(found, steps, strict=True):
        ahead = moved(centres[cells], np.linalg.inv(step)) - starts
        cells[np.vecdot(ahead, normals) <= 0] = NONE
    first = (found != NONE).argmax(axis=0)
    return found[first, rows], first


def containing_cells(cells: Any, points: Any) -> np.ndarray:
    """Return the cell that holds each point of a pyvista data set, or NONE."""
    numbered = cells.copy(deep=False)
    numbered.clear_data()
    numbered.cell_data["cell"] = np.arange(cells.n_cells)
    tolerance = 1e-9 * cells.length
    sampled = points.sample(numbered, tolerance=tolerance, locator="static_cell", mark_blank=False)
    return np.where(sampled["vtkValidPointMask"], sampled["cell"], NONE)
