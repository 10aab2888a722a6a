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
_VISITED = 128  # `_grow_layer` adds this to the state of a cell that the current drop has reached.
_NO_CELL = -1  # In place of an index, for a position beyond a wall.

_ALL_STEPS = np.array([step for step in np.ndindex(3, 3, 3) if step != (1, 1, 1)]) - 1
_FACE_STEPS = _ALL_STEPS[np.abs(_ALL_STEPS).sum(axis=1) == 1]


class Layer(NamedTuple):
    """The cells that lie at one distance from the drops' cores, in order of drop."""

    positions: np.ndarray  # (n, 3). They run on past a periodic side, so that a drop is whole.
    fractions: np.ndarray  # The part of each cell that its drop fills.
    starts: np.ndarray  # Each drop's first row, and then the number of rows.


class DropCells(NamedTuple):
    """The cells of all drops, layer by layer from the cores outward."""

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
    fractions: np.ndarray, wraps: tuple[bool, ...], labels: np.ndarray | None, has_edges: bool
) -> DropCells:
    """Find the cells of every drop. `fractions` is (Z, Y, X), and `wraps` its periodic axes.

    A drop's core is a set of cells over half full that share faces. With `labels`, it is a set of
    such cells with one label that share faces, edges or corners. Each partly filled cell goes to
    the nearest core, and is divided equally where several are equally near.
    """
    shape = fractions.shape
    flat = fractions.ravel()
    state, core_count, fraction_sum = _classify(flat)
    # All core cells have one state, so with that as their label any two neighbours join.
    names, steps = (state, _FACE_STEPS) if labels is None else (labels.ravel(), _ALL_STEPS)
    layers = [_find_cores(state, flat, shape, wraps, names, steps, core_count)]
    for _ in range(1 + MAX_EDGE_CELLS if has_edges else 0):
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
        fraction = min(max(fractions[index], 0), 1)
        state[index] = _CORE if fraction > 0.5 else _EDGE if fraction > MIN_FRACTION else _EMPTY
        core_count += fraction > 0.5
        total += fraction
    return state, core_count, total


@compiled
def _flat_index(z: int, y: int, x: int, shape: tuple[int, ...], wraps: tuple[bool, ...]) -> int:
    """Return the index of a cell in the flattened field, or _NO_CELL beyond a wall."""
    depth, height, width = shape
    if not (0 <= z < depth and 0 <= y < height and 0 <= x < width):
        if not (
            (wraps[0] or 0 <= z < depth)
            and (wraps[1] or 0 <= y < height)
            and (wraps[2] or 0 <= x < width)
        ):
            return _NO_CELL
        z, y, x = z % depth, y % height, x % width
    return (z * height + y) * width + x


@compiled
def _is_interior(z: int, y: int, x: int, shape: tuple[int, ...]) -> bool:
    """Tell whether all of a cell's neighbours lie within the field.

    They are then at fixed `_flat_offsets` from it, so most can be ruled out without `_flat_index`.
    """
    depth, height, width = shape
    return 0 < z < depth - 1 and 0 < y < height - 1 and 0 < x < width - 1


@compiled
def _is_free(cell_state: int) -> bool:
    """Tell whether a cell is unassigned edge that the current drop has not reached yet."""
    return _EMPTY < cell_state < _VISITED


@compiled
def _flat_offsets(steps: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Return how far each of (n, 3) steps moves in the flattened field."""
    _, height, width = shape
    return (steps[:, 0] * height + steps[:, 1]) * width + steps[:, 2]


@compiled
def _find_cores(
    state: np.ndarray,
    field: np.ndarray,
    shape: tuple[int, ...],
    wraps: tuple[bool, ...],
    labels: np.ndarray,
    steps: np.ndarray,
    core_count: int,
) -> Layer:
    """Return the connected components of core cells with equal `labels`, and empty their `state`.

    `state`, `labels` and `field`, which holds the fractions, are flat. `steps` lead to a cell's
    neighbours, as (n, 3).
    """
    _, height, width = shape
    positions = np.empty((core_count, 3), np.int32)  # Also serves as the queue.
    fractions = np.empty(core_count, np.float32)
    starts = [0]
    offsets = _flat_offsets(steps, shape)
    head = tail = 0  # The rows from head to tail are cells whose neighbours are still to be seen.
    for seed in range(len(state)):
        if state[seed] != _CORE:
            continue
        label = labels[seed]
        state[seed] = _EMPTY
        positions[tail] = seed // (height * width), seed // width % height, seed % width
        fractions[tail] = min(field[seed], 1)
        tail += 1
        while head < tail:
            z0, y0, x0 = positions[head, 0], positions[head, 1], positions[head, 2]
            head += 1
            is_interior = _is_interior(z0, y0, x0, shape)
            index0 = (z0 * height + y0) * width + x0
            for step in range(len(steps)):
                if is_interior and state[index0 + offsets[step]] != _CORE:
                    continue
                z, y, x = z0 + steps[step, 0], y0 + steps[step, 1], x0 + steps[step, 2]
                index = _flat_index(z, y, x, shape, wraps)
                if index != _NO_CELL and state[index] == _CORE and labels[index] == label:
                    state[index] = _EMPTY
                    positions[tail, 0], positions[tail, 1], positions[tail, 2] = z, y, x
                    fractions[tail] = min(field[index], 1)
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
    """Return the unassigned edge cells beside the previous layer, and empty their `state`.

    While it runs, a cell's state is _EDGE plus the number of drops that have reached it, and
    plus _VISITED if the current drop has.
    """
    _, height, width = shape
    offsets = _flat_offsets(_FACE_STEPS, shape)
    reached = []  # The z, y, x and flat index of each cell, once for each drop that reaches it.
    previous_cells, _, previous_starts = previous
    starts = np.zeros_like(previous_starts)
    for drop in range(len(starts) - 1):
        for row in range(previous_starts[drop], previous_starts[drop + 1]):
            z0, y0, x0 = previous_cells[row, 0], previous_cells[row, 1], previous_cells[row, 2]
            is_interior = _is_interior(z0, y0, x0, shape)
            index0 = (z0 * height + y0) * width + x0
            for step in range(len(_FACE_STEPS)):
                if is_interior and not _is_free(state[index0 + offsets[step]]):
                    continue
                z = z0 + _FACE_STEPS[step, 0]
                y = y0 + _FACE_STEPS[step, 1]
                x = x0 + _FACE_STEPS[step, 2]
                index = _flat_index(z, y, x, shape, wraps)
                if index != _NO_CELL and _is_free(state[index]):
                    state[index] += _VISITED
                    reached.append((z, y, x, index))
        starts[drop + 1] = len(reached)
        # Count this drop in each of its cells, and free them, since later drops may reach them too.
        for _, _, _, index in reached[starts[drop] :]:
            state[index] = state[index] - _VISITED + 1

    positions = np.empty((len(reached), 3), np.int32)
    fractions = np.empty(len(reached), np.float32)
    for row, (z, y, x, index) in enumerate(reached):
        positions[row, 0], positions[row, 1], positions[row, 2] = z, y, x
        sharing_drops = state[index] - _EDGE
        fractions[row] = field[index] / sharing_drops
    for _, _, _, index in reached:
        state[index] = _EMPTY
    return Layer(positions, fractions, starts)
