"""Find each droplet's nearest neighbours with a linked cell list, as molecular dynamics does.

The droplets are records of `SIGHTING`. The grid of cells wraps round along every axis, so that a
point anywhere has a cell. Along an axis that is not periodic that only adds a few comparisons.
"""

import numpy as np

from napari_droptrack.support.compiling import compiled
from napari_droptrack.tracking.space import AXES, NONE, Record, displacement, dot

DROPS_PER_CELL = 3
MIN_DROPS_FOR_GRID = 32  # fewer share one cell
RADII_PER_LOG_SIZE = 6.0  # a factor of e in size counts as a distance of this many typical radii


@compiled
def nearest(
    box: Record, drops: np.ndarray, among: np.ndarray, count: int | np.int64, size_weight: float
) -> np.ndarray:
    """For each droplet, the indices of up to `count` nearest neighbours, the nearest first.

    A difference in size counts as distance too, if `size_weight` is 1 and not 0.
    """
    cells, widths = _grid(box, among)
    narrowest, most_cells = np.inf, 1
    for axis in range(AXES):
        if cells[axis] > 1:
            narrowest, most_cells = min(narrowest, widths[axis]), max(most_cells, cells[axis])
    typical = _sauter_radius(among)
    scale = size_weight * RADII_PER_LOG_SIZE * typical

    def index(drop: Record, axis: int) -> int:
        return int(np.floor(drop.position[axis] / widths[axis]))

    def around(drop: Record, axis: int, rings: int) -> range:
        start = index(drop, axis) - rings
        return range(start, start + min(2 * rings + 1, cells[axis]))

    def cell_at(z: int, y: int, x: int) -> int:
        return (z % cells[0] * cells[1] + y % cells[1]) * cells[2] + x % cells[2]

    first_in_cell = np.full(cells[0] * cells[1] * cells[2], NONE)
    next_in_cell = np.full(len(among), NONE)
    sizes = np.empty(len(among))
    for other in range(len(among)):
        drop = among[other]
        cell = cell_at(index(drop, 0), index(drop, 1), index(drop, 2))
        next_in_cell[other], first_in_cell[cell] = first_in_cell[cell], other
        sizes[other] = scale * np.log(drop.radius)

    found = np.full((len(drops), min(int(count), len(among))), 0)
    if len(among) == 0:
        return found
    squares = np.empty(found.shape[1])  # of the distances to those that were found
    for row in range(len(drops)):
        drop = drops[row]
        # The edge hides how large a cut droplet is, so it is taken to be typical and not tiny.
        size = scale * np.log(max(drop.radius, typical) if drop.cut else drop.radius)
        rings = 1
        while True:
            squares.fill(np.inf)
            for z in around(drop, 0, rings):
                for y in around(drop, 1, rings):
                    for x in around(drop, 2, rings):
                        other = first_in_cell[cell_at(z, y, x)]
                        while other != NONE:
                            offset = displacement(box, drop.position, among[other].position)
                            square = dot(offset, offset) + (sizes[other] - size) ** 2
                            if square <= squares[-1]:
                                _insert(square, other, squares, found[row])
                            other = next_in_cell[other]
            if squares[-1] <= (rings * narrowest) ** 2 or 2 * rings + 1 >= most_cells:
                break  # no cell further out can hold a nearer one
            rings *= 2
    return found


@compiled
def _grid(box: Record, drops: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The number of cells along each axis, and their width. They are about cubic."""
    cells = np.full(AXES, 1)
    widths = np.full(AXES, 1.0)
    if len(drops) < MIN_DROPS_FOR_GRID:
        return cells, widths
    for axis in range(AXES):
        mean = deviation = 0.0
        for row in range(len(drops)):
            mean += drops[row].position[axis] / len(drops)
        for row in range(len(drops)):
            deviation += abs(drops[row].position[axis] - mean) / len(drops)
        # An even crowd spans four mean deviations, whatever stray droplets lie far from it.
        widths[axis] = box.size[axis] if box.periodic[axis] else 1 + 4 * deviation
    while cells[0] * cells[1] * cells[2] * DROPS_PER_CELL < len(drops):
        widest = 0
        for axis in range(AXES):
            if widths[axis] > widths[widest]:
                widest = axis
        widths[widest] *= cells[widest] / (cells[widest] + 1)
        cells[widest] += 1
    return cells, widths


@compiled
def _sauter_radius(drops: np.ndarray) -> float:
    cubes = squares = 0.0
    for row in range(len(drops)):
        cubes += drops[row].radius ** 3
        squares += drops[row].radius ** 2
    return cubes / squares


@compiled
def _insert(distance: float, index: int, distances: np.ndarray, indices: np.ndarray) -> None:
    """Put a neighbour in its place in a sorted list, whose last one drops out."""
    for place in range(len(distances)):
        if (distance, index) < (distances[place], indices[place]):
            distances[place], distance = distance, distances[place]
            indices[place], index = index, indices[place]
