"""Find the drops of a field on a mesh of unequal cells. Volumes are sums over those cells."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.spatial import KDTree

from napari_droptrack.volumes import mesh_faces
from napari_droptrack.volumes.field_type import FRACTION, LABELS, FieldType
from napari_droptrack.volumes.fields import Drop, FoundDrops, Mesh, moments
from napari_droptrack.volumes.flooding import MAX_EDGE_CELLS, MIN_FRACTION
from napari_droptrack.volumes.fractions import level_of, volume_fractions
from napari_droptrack.volumes.geometry import Geometry, moved
from napari_droptrack.volumes.mesh_faces import centres_of, incidence
from napari_droptrack.volumes.mesh_surfaces import Cells, surfaces_of

SMOOTHINGS = 3  # Passes of Laplacian smoothing, for the ragged surface of labels or tetrahedra.
MAX_TIES = 8  # An edge cell is divided among at most this many equally near core cells.
TIE_TOLERANCE = 1e-3  # Distances that differ by less than this share are equal.


def site_sizes(cells: Any, on_points: bool) -> np.ndarray:
    """Return the volume of each site, or its area in a 2-D field."""
    is_flat = cells.max_cell_dimensionality == 2
    measured = cells.compute_cell_sizes(length=False, area=is_flat, volume=not is_flat)
    sizes = np.abs(np.asarray(measured.cell_data["Area" if is_flat else "Volume"], float))
    if not on_points:
        return sizes
    corners = incidence(cells)  # Each of a cell's corners gets an equal share of it.
    return corners.T @ (sizes / np.diff(corners.indptr))


def find_pieces(mesh: Mesh, field_type: FieldType, geometry: Geometry) -> FoundDrops:
    """Find the drops of one time step. Those that a side of the domain cuts are still in pieces.

    A drop's core is a set of cells over half full that share faces. Each partly filled cell goes to
    the nearest core.
    """
    is_label = field_type.holds == LABELS
    if is_label and mesh.on_points:  # Labels cannot be interpolated, so a corner's is its cell's.
        values = mesh.values[mesh.cells.cell_connectivity[mesh.cells.cell_offsets[:-1]]]
        mesh = Mesh(values, mesh.cells, centres_of(mesh.cells), site_sizes(mesh.cells, False))
    sites, sizes = mesh.sites, mesh.sizes
    sides = sizes ** (1 / len(geometry.axes))
    fractions = _site_fractions(mesh, field_type, sides)
    volumes = fractions * sizes * geometry.weights(sites)
    core = np.flatnonzero(fractions > 0.5)
    spacing = np.full(3, np.median(sides[core] if core.size else sides))
    cores = _cut_at_the_edge(mesh, field_type) if mesh.on_points else mesh.cells.extract_cells(core)
    if cores.n_cells == 0:
        return FoundDrops([], volumes.sum(), spacing, mesh.bounds)

    labels = mesh.values[core] if is_label else np.zeros(cores.n_cells)
    core_centres = centres_of(cores) if mesh.on_points else sites[core]
    faces = mesh_faces.boundary_of(cores, core_centres, labels, geometry)
    if mesh.on_points:
        beyond = mesh_faces.beyond_level(faces, cores, mesh, geometry)
    else:
        beyond = mesh_faces.beyond_cells(faces, cores, mesh, core, geometry)
    piece_of_core = _connected_components(cores, labels, faces.owner, beyond, geometry)
    is_ragged = is_label or np.median(np.diff(cores.cell_offsets)) <= len(geometry.axes) + 1
    cells = None if mesh.on_points else Cells(sites, fractions, core, SMOOTHINGS * is_ragged)
    surfaces, joints = surfaces_of(faces, beyond, piece_of_core, geometry, cells)

    own = core[:0] if mesh.on_points else core  # These sites are the cores' own cells.
    edge = np.setdiff1d(np.flatnonzero(fractions > MIN_FRACTION), own, assume_unique=True)
    reaches = MAX_EDGE_CELLS * sides[edge]
    rows, places = _with_cyclic_images(sites[edge], reaches, mesh.bounds, geometry)
    image, nearest, shares = _pair_with_nearest(core_centres, places, rows, reaches[rows])
    places = np.concatenate([sites[own], places[image]])
    member_volumes = np.concatenate([volumes[own], shares * volumes[edge[rows[image]]]])
    piece_of_member = np.concatenate([piece_of_core[: len(own)], piece_of_core[nearest]])

    pieces: list[Drop] = []
    numbers = {}
    for piece, members in pd.Series(piece_of_member).groupby(piece_of_member).indices.items():
        if member_volumes[members].any():  # The other half of a full section has none.
            numbers[piece] = len(pieces)
            pieces.append(Drop(*moments(places[members], member_volumes[members]), surfaces[piece]))
    joints = [
        joint._replace(piece=numbers[joint.piece], other=numbers[joint.other])
        for joint in joints
        if {joint.piece, joint.other} <= numbers.keys()
    ]
    return FoundDrops(pieces, volumes.sum(), spacing, mesh.bounds, joints)


def _site_fractions(mesh: Mesh, field_type: FieldType, sides: np.ndarray) -> np.ndarray:
    if field_type.holds == LABELS:
        return (mesh.values != field_type.outside).astype(np.float32)
    if field_type.holds == FRACTION:
        return volume_fractions(mesh.values, field_type).clip(0, 1)
    cells = mesh.cells.copy(deep=False)
    data = cells.point_data if mesh.on_points else cells.cell_data
    data["level"] = mesh.values.astype(float)
    data["slope"] = slope = cells.compute_derivative("level", faster=True)["gradient"]
    laplacian = cells.compute_derivative("slope", gradient=False, divergence=True, faster=True)
    # Over one cell, a parabola's mean exceeds its central value by 1/24 of its curvature.
    means = mesh.values + laplacian["divergence"] * sides**2 / 24
    return volume_fractions(means, field_type, np.linalg.norm(slope, axis=1) * sides)


def _cut_at_the_edge(mesh: Mesh, field_type: FieldType) -> Any:
    """Return the parts of the cells that lie within drops, for point data."""
    level = level_of(mesh.values, field_type).astype(float)
    cells = mesh.cells.copy(deep=False)
    cells.point_data[mesh_faces.LEVEL] = level / max(np.abs(level).max(), 1e-300)
    return cells.clip_scalar(scalars=mesh_faces.LEVEL, value=mesh_faces.JUST_INSIDE, invert=False)


def _connected_components(
    cores: Any, labels: np.ndarray, owner: np.ndarray, beyond: mesh_faces.Beyond, geometry: Geometry
) -> np.ndarray:
    """Number the core cells by piece. Cells that touch but differ in label are not joined."""
    corners = incidence(cores)
    shared = (corners @ corners.T).tocoo()
    dimensions = len(geometry.axes)
    # Tetrahedra and triangles leave a ragged edge, so for them one shared point is enough.
    needed = np.where(np.diff(corners.indptr) <= dimensions + 1, 1, dimensions).astype(np.int8)
    is_joined = shared.data >= needed[shared.row]
    is_inner = (beyond.core >= 0) & (beyond.step == 0)  # as where coarse cells meet fine ones
    first = np.concatenate([shared.row[is_joined], owner[is_inner]])
    second = np.concatenate([shared.col[is_joined], beyond.core[is_inner]])
    is_alike = labels[first] == labels[second]
    graph = sparse.coo_array((is_alike, (first, second)), shape=shared.shape)
    graph.eliminate_zeros()
    return sparse.csgraph.connected_components(graph, directed=False)[1]


def _with_cyclic_images(
    points: np.ndarray, reaches: np.ndarray, bounds: np.ndarray, geometry: Geometry
) -> tuple[np.ndarray, np.ndarray]:
    """Add the points' images that lie near the domain. Also return the row that each came from."""
    rows = np.arange(len(points))
    for step in geometry.cyclic:
        points = np.concatenate([points, moved(points, step), moved(points, np.linalg.inv(step))])
        rows = np.tile(rows, 3)
        is_near = np.abs(points - points.clip(*bounds)).max(axis=1) <= reaches[rows]
        points, rows = points[is_near], rows[is_near]
    return rows, points


def _pair_with_nearest(
    centres: np.ndarray, places: np.ndarray, sites: np.ndarray, reaches: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Pair each site with its nearest core cell, or with several that are equally near.

    A site may have several `places`. Returns each pair's place, its core cell, and the share of the
    site that it gets.
    """
    tree = KDTree(centres, balanced_tree=False, compact_nodes=False)
    distances, nearest = tree.query(places, MAX_TIES, distance_upper_bound=reaches.max(initial=0))
    shortest = pd.Series(distances[:, 0]).groupby(sites).transform("min").to_numpy()
    is_paired = distances <= np.minimum(shortest * (1 + TIE_TOLERANCE), reaches)[:, None]
    place, _ = np.nonzero(is_paired)
    return place, nearest[is_paired], 1 / np.bincount(sites[place])[sites[place]]
