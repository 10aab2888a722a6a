"""The isosurface at a volume fraction of 0.5, by naive surface nets.

A cube has the centres of eight cells as its corners. Each cube that the surface crosses gets one
vertex, and each crossed edge gets a quad (two triangles) between its four cubes. That is several
times as quick as marching cubes, and as accurate once the surface is scaled to the drop's volume.
"""

import numpy as np

from napari_droptrack.outlines.triangles import face_vector
from napari_droptrack.support.compiling import compiled

# The (z, y, x) of a cube's corners are 0 or 1, and a corner's number is 4z + 2y + x.
_EDGES_ALONG_Z = [(0, 4), (1, 5), (2, 6), (3, 7)]
_EDGES_ALONG_Y = [(0, 2), (1, 3), (4, 6), (5, 7)]
_EDGES_ALONG_X = [(0, 1), (2, 3), (4, 5), (6, 7)]
_CUBE_EDGES = np.array(_EDGES_ALONG_Z + _EDGES_ALONG_Y + _EDGES_ALONG_X)


@compiled
def surface_net(fractions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return (n, 3) vertices in cells, and (m, 3) triangles.

    `fractions` is (Z, Y, X), and its outermost cells must be empty. A triangle is three vertex
    numbers. A quad abcd is two successive triangles, abc and acd.
    """
    depth, height, width = fractions.shape
    inside = fractions > 0.5
    quad_count = np.count_nonzero(inside[1:] != inside[:-1])
    quad_count += np.count_nonzero(inside[:, 1:] != inside[:, :-1])
    quad_count += np.count_nonzero(inside[:, :, 1:] != inside[:, :, :-1])
    # A quad has four vertices, and a vertex is in at least three quads, so 4/3 per quad suffice.
    vertices = np.empty((quad_count + quad_count // 3 + 8, 3))
    faces = np.empty((2 * quad_count, 3), np.int64)
    vertex_of_cube = np.empty((2, height, width), np.int64)  # For the last two planes of cubes.
    levels = np.empty(8)  # The fraction less 0.5, at each corner of the current cube.
    vertex = face = 0  # The next rows to fill.
    for z in range(depth - 1):
        plane, previous = vertex_of_cube[z % 2], vertex_of_cube[1 - z % 2]
        for y in range(height - 1):
            for x in range(width - 1):
                corners_inside = 0
                for corner in range(8):
                    dz, dy, dx = _corner_offset(corner)
                    corners_inside += inside[z + dz, y + dy, x + dx]
                if corners_inside == 0 or corners_inside == 8:
                    continue
                for corner in range(8):
                    dz, dy, dx = _corner_offset(corner)
                    levels[corner] = fractions[z + dz, y + dy, x + dx] - 0.5
                mean_z, mean_y, mean_x = _mean_crossing(levels)
                vertices[vertex, 0] = z + mean_z
                vertices[vertex, 1] = y + mean_y
                vertices[vertex, 2] = x + mean_x
                plane[y, x] = vertex

                # Add a quad for each crossed edge from corner 0. This cube's vertex is its a, and
                # b, c and d are those of the other cubes around the edge, which came earlier.
                for axis in range(3):
                    start = (z, y, x)
                    end = (z + (axis == 0), y + (axis == 1), x + (axis == 2))
                    if inside[start] == inside[end]:
                        continue
                    if axis == 0:
                        b, c, d = plane[y - 1, x], plane[y - 1, x - 1], plane[y, x - 1]
                    elif axis == 1:
                        b, c, d = plane[y, x - 1], previous[y, x - 1], previous[y, x]
                    else:
                        b, c, d = previous[y, x], previous[y - 1, x], plane[y - 1, x]
                    if inside[end]:  # The quad faces the other way.
                        b, d = d, b
                    for second, third in ((b, c), (c, d)):
                        faces[face, 0], faces[face, 1], faces[face, 2] = vertex, second, third
                        face += 1
                vertex += 1
    return vertices[:vertex], faces


@compiled
def cut_quads_convexly(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Return a net's triangles with each quad cut along the diagonal that folds it outward.

    The area is then nearer the true one, and the same for a drop and its mirror image.
    """
    recut = faces.copy()
    for face in range(0, len(faces), 2):
        a, b, d = faces[face, 0], faces[face, 1], faces[face + 1, 2]
        normal = face_vector(vertices, faces, face)
        height_of_d = 0.0  # Above the plane of abc.
        for axis in range(3):
            height_of_d += normal[axis] * (vertices[d, axis] - vertices[a, axis])
        if height_of_d > 0:  # The fold along ac is a valley, so abc and acd become abd and bcd.
            recut[face, 2] = d
            recut[face + 1, 0] = b
    return recut


@compiled
def _corner_offset(corner: int) -> tuple[int, int, int]:
    """Return the (z, y, x) of a corner within its cube, which are the bits of its number."""
    return corner >> 2, (corner >> 1) & 1, corner & 1


@compiled
def _mean_crossing(levels: np.ndarray) -> tuple[float, float, float]:
    """Return the mean of the points where the level crosses zero along a cube's edges."""
    z = y = x = count = 0.0
    for edge in range(len(_CUBE_EDGES)):
        start, end = _CUBE_EDGES[edge, 0], _CUBE_EDGES[edge, 1]
        if (levels[start] > 0) != (levels[end] > 0):
            along = levels[start] / (levels[start] - levels[end])
            start_z, start_y, start_x = _corner_offset(start)
            dz, dy, dx = _corner_offset(end - start)  # One step along the edge's axis.
            z += start_z + along * dz
            y += start_y + along * dy
            x += start_x + along * dx
            count += 1
    return z / count, y / count, x / count
