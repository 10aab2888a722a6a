"""Assign the cells of a grid to drops by breadth-first flood fill, also across periodic sides.

A drop's core is its cells that are over half full, and its edge is the partly filled ones nearby.

`ndimage.label` with skimage's `watershed` or `expand_labels` gives the same volumes for separate
drops, but makes the analysis of 256³ cells 12 or 33 times as slow (1.8 times if run drop by drop).
Those functions also ignore periodic sides, and cannot divide a cell between two drops.
"""

from typing import NamedTuple

import numpy as np

from napari_droptrack.support.compiling import compiled

MIN_FRACTION = 1e-4  # A cell with less than this is empty.
MAX_EDGE_CELLS = 8  # A diffuse edge is followed this far beyond the cells that touch the core.

# A cell's state. It returns to _EMPTY once the cell has been assigned.
_EMPTY, _EDGE, _CORE = 0, 1, 2
_VISITED = 128  # This is added to the state of a cell that the current drop has reached.

_ALL_STEPS = np.array([step for step in np.ndindex(3, 3, 3) if step != (1, 1, 1)]) - 1
_FACE_STEPS = _ALL_STEPS[np.abs(_ALL_STEPS).sum(axis=1) == 1]


class Layer(NamedTuple):
    """The cells that lie at one distance from the drops' cores, in order of drop."""

    positions: np.ndarray  # (n, 3). They run on past a periodic side, so that a drop is whole.
    fractions: np.ndarray  # The part of each cell that its drop fills.
    starts: np.ndarray  # Each drop's first row, and then the number of rows.


class DropCells(NamedTuple):
    layers: list[Layer]  # The cores come first.
    fraction_sum: float  # Over the whole field, including what lies in no drop.

    @property
    def drop_count(self) -> int:
        return len(self.layers[0].starts) - 1

    def cells_of(self, drop: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the positions and fractions of one drop's cells."""
        positions, fractions = [], []
        for layer in self.layers:
            rows = slice(layer.starts[drop], layer.starts[drop + 1])
            positions.append(layer.positions[rows])
            fractions.append(layer.fractions[rows])
        return np.concatenate(positions), np.concatenate(fractions)


def flood(
    fractions: np.ndarray, wraps: tuple[bool, ...], labels: np.ndarray | None = None
) -> DropCells:
    """Find the cells of every drop. `wraps` says which axes are periodic.

    A drop's core is a set of cells over half full that share faces. With `labels`, it is a set of
    cells with one label that share faces, edges or corners. Each partly filled cell goes to the
    nearest core, and is divided equally where several are equally near.
    """
    shape = fractions.shape
    flat = fractions.ravel()
    state, core_count, fraction_sum = _classify(flat)
    if labels is not None:  # Labels have no partly filled cells.
        cores = _find_cores(state, flat, shape, wraps, labels.ravel(), _ALL_STEPS, core_count)
        return DropCells([cores], fraction_sum)
    layers = [_find_cores(state, flat, shape, wraps, state, _FACE_STEPS, core_count)]
    for _ in range(1 + MAX_EDGE_CELLS):
        layer = _grow_layer(state, flat, shape, wraps, layers[-1])
        if len(layer.positions) == 0:
            break
        layers.append(layer)
    return DropCells(layers, fraction_sum)


@compiled
def _classify(fractions: np.ndarray) -> tuple[np.ndarray, int, float]:
    """Return each cell's state, the number of core cells and the sum of the fractions."""
    state = np.empty(len(fractions), np.uint8)
    core_count = 0
    total = 0.0
    for index in range(len(fractions)):
        fraction = fractions[index]
        state[index] = _CORE if fraction > 0.5 else _EDGE if fraction > MIN_FRACTION else _EMPTY
        core_count += fraction > 0.5
        total += fraction
    return state, core_count, total


@compiled
def _flat_index(z: int, y: int, x: int, shape: tuple[int, ...], wraps: tuple[bool, ...]) -> int:
    """Return the index of a cell in the flattened field, or -1 for a position beyond a wall."""
    depth, height, width = shape
    if not (0 <= z < depth and 0 <= y < height and 0 <= x < width):
        if not (
            (wraps[0] or 0 <= z < depth)
            and (wraps[1] or 0 <= y < height)
            and (wraps[2] or 0 <= x < width)
        ):
            return -1
        z, y, x = z % depth, y % height, x % width
    return (z * height + y) * width + x


@compiled
def _interior_index(z: int, y: int, x: int, shape: tuple[int, ...]) -> int:
    """Return the flat index of a cell whose neighbours all lie within the field, or else -1.

    Such a cell's neighbours are at fixed offsets from it, which is quicker than `_flat_index`.
    """
    depth, height, width = shape
    is_interior = 0 < z < depth - 1 and 0 < y < height - 1 and 0 < x < width - 1
    return (z * height + y) * width + x if is_interior else -1


@compiled
def _flat_offsets(steps: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    _, height, width = shape
    return (steps[:, 0] * height + steps[:, 1]) * width + steps[:, 2]


@compiled
def _find_cores(
    state: np.ndarray,
    field: np.ndarray,
    shape: tuple[int, ...],
    wraps: tuple[bool, ...],
    keys: np.ndarray,
    steps: np.ndarray,
    core_count: int,
) -> Layer:
    """Return the connected components of core cells with equal `keys`. The arrays are flat."""
    _, height, width = shape
    positions = np.empty((core_count, 3), np.int32)  # Also serves as the queue.
    fractions = np.empty(core_count, np.float32)
    starts = [0]
    offsets = _flat_offsets(steps, shape)
    head = tail = 0
    for seed in range(len(state)):
        if state[seed] != _CORE:
            continue
        key = keys[seed]
        state[seed] = _EMPTY
        positions[tail] = seed // (height * width), seed // width % height, seed % width
        fractions[tail] = field[seed]
        tail += 1
        while head < tail:
            k, j, i = positions[head, 0], positions[head, 1], positions[head, 2]
            head += 1
            centre = _interior_index(k, j, i, shape)
            for step in range(len(steps)):
                if centre >= 0 and state[centre + offsets[step]] != _CORE:
                    continue
                z, y, x = k + steps[step, 0], j + steps[step, 1], i + steps[step, 2]
                index = _flat_index(z, y, x, shape, wraps)
                if index >= 0 and state[index] == _CORE and keys[index] == key:
                    state[index] = _EMPTY
                    positions[tail, 0], positions[tail, 1], positions[tail, 2] = z, y, x
                    fractions[tail] = field[index]
                    tail += 1
        starts.append(tail)
    return Layer(positions, fractions, np.array(starts))


@compiled
def _grow_layer(
    state: np.ndarray,
    field: np.ndarray,
    shape: tuple[int, ...],
    wraps: tuple[bool, ...],
    previous: Layer,
) -> Layer:
    """Return the unassigned edge cells beside the previous layer.

    While it runs, a cell's state is _EDGE plus the number of drops that have reached it.
    """
    offsets = _flat_offsets(_FACE_STEPS, shape)
    reached = []  # The z, y, x and flat index of each cell, once for each drop that reaches it.
    previous_cells, _, previous_starts = previous
    starts = np.zeros_like(previous_starts)
    for drop in range(len(starts) - 1):
        for row in range(previous_starts[drop], previous_starts[drop + 1]):
            k, j, i = previous_cells[row, 0], previous_cells[row, 1], previous_cells[row, 2]
            centre = _interior_index(k, j, i, shape)
            for step in range(len(_FACE_STEPS)):
                if centre >= 0 and not _EMPTY < state[centre + offsets[step]] < _VISITED:
                    continue
                z = k + _FACE_STEPS[step, 0]
                y = j + _FACE_STEPS[step, 1]
                x = i + _FACE_STEPS[step, 2]
                index = _flat_index(z, y, x, shape, wraps)
                if index >= 0 and _EMPTY < state[index] < _VISITED:
                    state[index] += _VISITED
                    reached.append((z, y, x, index))
        starts[drop + 1] = len(reached)
        for _, _, _, index in reached[starts[drop] :]:  # Later drops may reach these cells too.
            state[index] = state[index] - _VISITED + 1

    positions = np.empty((len(reached), 3), np.int32)
    fractions = np.empty(len(reached), np.float32)
    for row, (z, y, x, index) in enumerate(reached):
        positions[row, 0], positions[row, 1], positions[row, 2] = z, y, x
        fractions[row] = field[index] / (state[index] - _EDGE)
    for _, _, _, index in reached:
        state[index] = _EMPTY
    return Layer(positions, fractions, starts)
