"""Which cells of a grid belong to which drop, also across periodic sides."""

from typing import NamedTuple

import numpy as np

from napari_droptrack.support.compiling import compiled

TRACE = 1e-4  # a share of a cell below which it is empty
FURTHEST = 8  # cells from a drop's core, up to which its diffuse edge is followed
SIDES, CORNERS = 6, 26  # the neighbours of a cell
_EDGE, _CORE = 1, 2
_AROUND = np.array([step for step in np.ndindex(3, 3, 3) if step != (1, 1, 1)]) - 1
_AROUND = _AROUND[np.abs(_AROUND).sum(axis=1).argsort(kind="stable")]


class Cells(NamedTuple):
    places: np.ndarray  # (n, 3), by drop. Past a periodic side they go on, so that a drop is whole
    shares: np.ndarray
    bounds: np.ndarray  # of each drop's rows
    total: float  # of all the field's shares


def flood(shares: np.ndarray, wraps: tuple[bool, ...], labels: np.ndarray | None = None) -> Cells:
    """Cells over half full that meet at a side are a drop, which takes the partly filled ones
    around it too. With `labels`, a drop is the cells of one label that meet anywhere.
    """
    flat = shares.ravel()
    state, wet, total = _states(flat)
    rows = np.empty((wet, 5), np.int32)  # z, y, x, drop and index: cores from the top, edges below
    keys, steps = (state, SIDES) if labels is None else (labels.ravel(), CORNERS)
    cores, edges, drops = _cores(state, keys, shares.shape, wraps, _AROUND[:steps], rows)
    edges = _edges(state, shares.shape, wraps, rows, cores, edges)
    return Cells(*_by_drop(rows[:cores], rows[edges:], flat, drops), total)


@compiled
def _states(shares: np.ndarray) -> tuple[np.ndarray, int, float]:
    """A cell's state is cleared when a drop takes it."""
    state = np.empty(len(shares), np.uint8)
    wet = 0
    total = 0.0
    for index in range(len(shares)):
        state[index] = np.uint8(shares[index] > TRACE) + np.uint8(shares[index] > 0.5)
        wet += shares[index] > TRACE
        total += shares[index]
    return state, wet, total


@compiled
def _index(z: int, y: int, x: int, shape: tuple[int, ...], wraps: tuple[bool, ...]) -> int:
    """Of the cell at a place, or -1 beyond a wall."""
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
def _cores(
    state: np.ndarray,
    keys: np.ndarray,
    shape: tuple[int, ...],
    wraps: tuple[bool, ...],
    steps: np.ndarray,
    rows: np.ndarray,
) -> tuple[int, int, int]:
    """Also takes the first layer of the edges. Returns where both end, and the number of drops."""
    cores = drop = 0
    edges = len(rows)
    for start in range(len(state)):
        if state[start] != _CORE:
            continue
        key = keys[start]
        state[start] = 0
        head = cores
        rows[head] = (
            start // (shape[1] * shape[2]),
            start // shape[2] % shape[1],
            start % shape[2],
            drop,
            start,
        )
        cores += 1
        while head < cores:
            k, j, i = rows[head, 0], rows[head, 1], rows[head, 2]
            head += 1
            for step in range(len(steps)):
                z, y, x = k + steps[step, 0], j + steps[step, 1], i + steps[step, 2]
                index = _index(z, y, x, shape, wraps)
                if index < 0 or not state[index]:
                    continue
                if state[index] == _EDGE:
                    edges = row = edges - 1
                elif keys[index] == key:
                    row, cores = cores, cores + 1
                else:
                    continue
                state[index] = 0
                rows[row, 0], rows[row, 1], rows[row, 2], rows[row, 3], rows[row, 4] = (
                    z,
                    y,
                    x,
                    drop,
                    index,
                )
        drop += 1
    return cores, edges, drop


@compiled
def _edges(
    state: np.ndarray,
    shape: tuple[int, ...],
    wraps: tuple[bool, ...],
    rows: np.ndarray,
    cores: int,
    edges: int,
) -> int:
    """A layer at a time from all drops, so that the nearest takes a cell."""
    done = len(rows)
    for _ in range(FURTHEST):
        layer, done = range(edges, done), edges
        for row in layer:
            if edges == cores:
                return edges
            for step in range(SIDES):
                z, y, x = (
                    rows[row, 0] + _AROUND[step, 0],
                    rows[row, 1] + _AROUND[step, 1],
                    rows[row, 2] + _AROUND[step, 2],
                )
                index = _index(z, y, x, shape, wraps)
                if index >= 0 and state[index]:
                    state[index] = 0
                    edges -= 1
                    rows[edges, 0], rows[edges, 1], rows[edges, 2] = z, y, x
                    rows[edges, 3], rows[edges, 4] = rows[row, 3], index
    return edges


@compiled
def _by_drop(
    cores: np.ndarray, edges: np.ndarray, shares: np.ndarray, drops: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    bounds = np.zeros(drops + 1, np.int64)
    for rows in (cores, edges):
        for row in range(len(rows)):
            bounds[rows[row, 3] + 1] += 1
    bounds = np.cumsum(bounds)
    free = bounds[:-1].copy()
    places = np.empty((bounds[-1], 3), np.int32)
    own = np.empty(bounds[-1], np.float32)
    for rows in (cores, edges):
        for row in range(len(rows)):
            at = free[rows[row, 3]]
            free[rows[row, 3]] += 1
            places[at, 0], places[at, 1], places[at, 2] = rows[row, 0], rows[row, 1], rows[row, 2]
            own[at] = shares[rows[row, 4]]
    return places, own, bounds
