"""Find the drops of a field on a mesh of unequal cells. Volumes are sums over those cells."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from napari_droptrack.volumes.field_type import FRACTION, LABELS, FieldType
from napari_droptrack.volumes.fields import Drop, FoundDrops, Mesh, Surface
from napari_droptrack.volumes.flooding import MAX_EDGE_CELLS, MIN_FRACTION
from napari_droptrack.volumes.fractions import volume_fractions

MAX_TIES = 8  # An edge cell is divided among at most this many equally near core cells.
TIE_TOLERANCE = 1e-3  # Distances that differ by less than this share are equal.


def cell_volumes(mesh: Mesh) -> np.ndarray:
    """Return the volume of each cell."""
    return np.abs(mesh.cells.compute_cell_sizes(length=False, area=False).cell_data["Volume"])


def find_drops(mesh: Mesh, field_type: FieldType) -> FoundDrops:
    """Find the drops of one time step.

    A drop's core is a set of cells over half full that share points. Each partly filled cell goes
    to the nearest core.
    """
    cells = mesh.cells.copy(deep=False)
    cells.clear_data()
    sizes = np.asarray(cell_volumes(mesh), float)
    sides = np.cbrt(sizes)
    centres = np.asarray(cells.cell_centers().points, float)[:, ::-1]  # VTK's order is x, y, z.
    bounds = np.reshape(cells.bounds, (3, 2)).T[:, ::-1]
    fractions = _cell_fractions(cells, mesh.values, field_type, sides)
    cells.cell_data["fraction"] = fractions
    phase_volume = float(fractions @ sizes)
    core = np.flatnonzero(fractions > 0.5)
    if core.size == 0:
        return FoundDrops([], phase_volume, np.full(3, np.median(sides)), bounds)

    labels = mesh.values[core] if field_type.holds == LABELS else np.zeros(len(core))
    drop_of_core = _connected_components(cells, core, labels)
    core_tree = KDTree(centres[core])
    surfaces = _drop_surfaces(cells, core_tree, drop_of_core, sides[core])

    edge = np.flatnonzero((fractions > MIN_FRACTION) & (fractions <= 0.5))
    edge_row, nearest, edge_shares = _pair_with_nearest_cores(core_tree, centres[edge], sides[edge])
    members = np.concatenate([core, edge[edge_row]])
    drop_of_member = np.concatenate([drop_of_core, drop_of_core[nearest]])
    shares = np.concatenate([np.ones(len(core)), edge_shares])
    volumes = shares * fractions[members] * sizes[members]

    drops = []
    for number, rows in _rows_by_drop(drop_of_member).items():
        points, weights = centres[members[rows]], volumes[rows]
        centre = np.average(points, axis=0, weights=weights)
        covariance = np.cov(points.T, aweights=weights, bias=True)
        drops.append(Drop(weights.sum(), centre, covariance, surfaces.get(number, Surface.empty())))
    return FoundDrops(drops, phase_volume, np.full(3, np.median(sides[core])), bounds)


def _cell_fractions(
    cells: Any, values: np.ndarray, field_type: FieldType, sides: np.ndarray
) -> np.ndarray:
    if field_type.holds == LABELS:
        return (values != field_type.outside).astype(np.float32)
    if field_type.holds == FRACTION:
        return volume_fractions(values, field_type)
    cells = cells.copy(deep=False)
    cells.cell_data["level"] = values.astype(float)
    gradient = cells.compute_derivative("level", preference="cell").cell_data["gradient"]
    change_per_cell = np.linalg.norm(gradient, axis=1) * sides
    return volume_fractions(values, field_type, change_per_cell)


def _connected_components(cells: Any, core: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Number the core cells by drop. Cells that touch but differ in label get different numbers."""
    core_cells = cells.extract_cells(core)
    core_cells.cell_data["row"] = np.arange(len(core))
    connected = core_cells.connectivity("all").cell_data  # This reorders the cells.
    region = np.empty(len(core), int)
    region[connected["row"]] = connected["RegionId"]
    pairs = pd.DataFrame({"region": region, "label": labels})
    return pairs.groupby(["region", "label"], sort=False).ngroup().to_numpy()


def _pair_with_nearest_cores(
    core_tree: KDTree, centres: np.ndarray, sides: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Pair each edge cell with its nearest core cell, or with several that are equally near.

    Returns each pair's edge cell, its core cell, and the share of the edge cell that it gets.
    """
    distances, nearest = core_tree.query(centres, MAX_TIES)
    shortest = distances[:, :1]
    is_paired = distances <= shortest * (1 + TIE_TOLERANCE)
    is_paired &= shortest <= MAX_EDGE_CELLS * sides[:, None]
    edge_row, _ = np.nonzero(is_paired)
    return edge_row, nearest[is_paired], 1 / is_paired.sum(axis=1)[edge_row]


def _rows_by_drop(drop_numbers: np.ndarray) -> dict[Any, np.ndarray]:
    return pd.Series(drop_numbers).groupby(drop_numbers).indices


def _drop_surfaces(
    cells: Any, core_tree: KDTree, drop_of_core: np.ndarray, core_sides: np.ndarray
) -> dict[int, Surface]:
    """Return each drop's isosurface at a fraction of 0.5, closed by the walls that it wets."""
    on_points = cells.cell_data_to_point_data()
    boundary = on_points.extract_surface(algorithm="dataset_surface")
    free = _triangles(on_points.contour([0.5], "fraction"))
    wetted = _triangles(boundary.clip_scalar(scalars="fraction", value=0.5, invert=False))
    if len(wetted):
        # VTK also reports a boundary where fine cells meet coarse ones. A wall has no cell beyond.
        normals = np.cross(wetted[:, 1] - wetted[:, 0], wetted[:, 2] - wetted[:, 0])
        normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-300
        middles = wetted.mean(axis=1)
        _, nearest = core_tree.query(middles[:, ::-1])
        beyond = middles + 0.2 * core_sides[nearest, None] * normals
        cell_beyond = np.atleast_1d(cells.find_containing_cell(beyond))
        wetted = wetted[cell_beyond < 0]
    triangles = np.concatenate([free, wetted])[..., ::-1]
    on_wall = np.arange(len(triangles)) >= len(free)
    _, nearest = core_tree.query(triangles.mean(axis=1))
    return {
        int(number): _closed_surface(triangles[rows], on_wall[rows])
        for number, rows in _rows_by_drop(drop_of_core[nearest]).items()
    }


def _triangles(surface: Any) -> np.ndarray:
    """Return the corners of a pyvista surface's triangles as (n, 3, 3), in x, y, z."""
    if surface.n_cells == 0:
        return np.empty((0, 3, 3))
    surface = surface.triangulate()
    return np.asarray(surface.points, float)[surface.regular_faces]


def _closed_surface(triangles: np.ndarray, on_wall: np.ndarray) -> Surface:
    """Join the free and the wetted triangles, all wound outward and with shared vertices."""
    signed_volumes = np.linalg.det(triangles - triangles.mean(axis=(0, 1)))
    for part in (on_wall, ~on_wall):
        if signed_volumes[part].sum() < 0:
            triangles[part] = triangles[part, ::-1]
    vertices, faces = np.unique(triangles.reshape(-1, 3), axis=0, return_inverse=True)
    return Surface(vertices, faces.reshape(-1, 3), on_wall)
