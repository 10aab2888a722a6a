"""The surface at one half, as a net: a vertex in each cube that it crosses, and a quad across each
edge. That is several times as quick as marching cubes, and as true once scaled to the volume.
"""

import numpy as np

from napari_droptrack.support.compiling import compiled

_EDGES = np.array([(a, a | bit) for bit in (4, 2, 1) for a in range(8) if not a & bit])


@compiled
def net(shares: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Vertices in cells, triangles, and for each of those the empty cell that it faces.

    The outermost cells must be empty.
    """
    depth, height, width = shares.shape
    inside = shares > 0.5
    crossed = np.count_nonzero(inside[1:] != inside[:-1])
    crossed += np.count_nonzero(inside[:, 1:] != inside[:, :-1])
    crossed += np.count_nonzero(inside[:, :, 1:] != inside[:, :, :-1])
    vertices = np.empty((crossed + crossed // 3 + 8, 3))
    faces = np.empty((2 * crossed, 3), np.int64)
    facing = np.empty((2 * crossed, 3), np.int32)
    number = np.empty((2, height, width), np.int64)  # of the vertex in each cube of two layers
    corners = np.empty(8)
    count = made = 0
    for z in range(depth - 1):
        now, before = number[z % 2], number[1 - z % 2]
        for y in range(height - 1):
            for x in range(width - 1):
                full = 0
                for corner in range(8):
                    full += inside[z + (corner >> 2), y + (corner >> 1 & 1), x + (corner & 1)]
                if full == 0 or full == 8:
                    continue
                for corner in range(8):
                    corners[corner] = (
                        shares[z + (corner >> 2), y + (corner >> 1 & 1), x + (corner & 1)] - 0.5
                    )
                down, across, along = _mean_crossing(corners)
                vertices[count, 0], vertices[count, 1], vertices[count, 2] = (
                    z + down,
                    y + across,
                    x + along,
                )
                now[y, x] = count
                count += 1
                here = inside[z, y, x]
                for axis in range(3):
                    k, j, i = z + (axis == 0), y + (axis == 1), x + (axis == 2)
                    if here == inside[k, j, i]:
                        continue
                    if axis == 0:
                        a, b, c = now[y - 1, x], now[y - 1, x - 1], now[y, x - 1]
                    elif axis == 1:
                        a, b, c = now[y, x - 1], before[y, x - 1], before[y, x]
                    else:
                        a, b, c = before[y, x], before[y - 1, x], now[y - 1, x]
                    if not here:
                        a, c = c, a
                        k, j, i = z, y, x
                    for second, third in ((a, b), (b, c)):
                        faces[made, 0], faces[made, 1], faces[made, 2] = count - 1, second, third
                        facing[made, 0], facing[made, 1], facing[made, 2] = k, j, i
                        made += 1
    return vertices[:count], faces, facing


@compiled
def _mean_crossing(corners: np.ndarray) -> tuple[float, float, float]:
    z = y = x = count = 0.0
    for edge in range(len(_EDGES)):
        a, b = _EDGES[edge, 0], _EDGES[edge, 1]
        if (corners[a] > 0) != (corners[b] > 0):
            share = corners[a] / (corners[a] - corners[b])
            z += (a >> 2) + share * ((b - a) >> 2)
            y += (a >> 1 & 1) + share * ((b - a) >> 1 & 1)
            x += (a & 1) + share * ((b - a) & 1)
            count += 1
    return z / count, y / count, x / count
