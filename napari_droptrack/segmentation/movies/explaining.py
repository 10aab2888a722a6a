"""Which changed cells an outline accounts for, so that the networks need not search them.

Any outline accounts for what its patch shows: the cells around it when the networks saw it. A
confident one also accounts for its rim and for smooth shading, but not for a spot or an edge inside
it, which may be a particle or another droplet. Outlines are (points, 2) arrays of (y, x), in px.
"""

import numpy as np

from napari_droptrack.outlines.ellipses import LOG_RADIUS
from napari_droptrack.outlines.geometry import depth_in, length_of
from napari_droptrack.segmentation.batch import CELL_PX
from napari_droptrack.segmentation.confidence import LIKELY_CONFIDENCE
from napari_droptrack.segmentation.movies.change import (
    PATCH_CELLS,
    SHAKE_SHARE,
    Change,
    range_around,
    threshold_at,
)
from napari_droptrack.segmentation.movies.library import Library
from napari_droptrack.segmentation.movies.sightings import Sightings
from napari_droptrack.segmentation.pyramid import bilinear
from napari_droptrack.support.compiling import compiled, contiguous

MIN_CONFIDENCE = 0.7  # a less confident outline could hide a real droplet
# A droplet may change the cells outside its outline up to the sum of these two distances.
HALO_PX = 4.0
HALO_RADII = 0.1
# Nothing else can be made out within the sum of these two distances inside an outline.
RIM_PX = 2.0
RIM_RADII = 0.12
MIN_RADIUS_WITH_INTERIOR_PX = 8.0  # a smaller droplet is all rim
INTERIOR_DEPTH_RADII = 0.45  # an edge deeper inside than this is not the droplet's rim
EDGE_THRESHOLDS = 3  # there is an edge where neighbouring cells differ by this many thresholds
# Inside a droplet, an edge and the threshold of a spot are at least these shares of its rim's
# contrast. Fainter contents are left to the network that counts them.
MIN_EDGE_OF_RIM = 0.7
MIN_SPOT_OF_RIM = 0.2
POINT_STEP = 3  # every third point of an outline is enough


def explain(
    change: Change, drops: Sightings, library: Library, min_confidence: float = MIN_CONFIDENCE
) -> np.ndarray:
    """Clear from `change.unexplained`, in place, the cells that these sightings account for.

    Returns whether each holds something new, that is, a cell which stays unexplained.
    """
    patches, corners = library.patches(drops)
    return _explain(
        change,
        contiguous(drops.snapped[:, ::POINT_STEP]),
        drops.batch_index,
        drops.confidence > min_confidence,
        np.argsort(drops.ellipses[:, LOG_RADIUS]),
        patches,
        drops.row,
        corners,
    )


def explain_by_doubtful(change: Change, drops: Sightings, library: Library) -> None:
    """After the search, let the less confident finds explain their cells too.

    Or those cells would be remembered as showing no droplet. What is too large for its patch is
    left out, since only that memory keeps it from being searched in every frame.
    """
    is_doubtful = (drops.row == Sightings.NEW) & (drops.confidence <= MIN_CONFIDENCE)
    is_doubtful &= np.exp(drops.ellipses[:, LOG_RADIUS]) < PATCH_CELLS * CELL_PX / 3
    if is_doubtful.any():
        explain(change, drops[is_doubtful], library, LIKELY_CONFIDENCE)


def rim_contrasts(change: Change, drops: Sightings) -> np.ndarray:
    """How strongly each sighting's rim shows in the cells, in thresholds of a change."""
    outlines = contiguous(drops.snapped[:, ::POINT_STEP])
    cells = (change.cells[frame] for frame in drops.batch_index)
    return np.array(list(map(_rim_contrast, cells, outlines))) / change.limits[drops.batch_index, 0]


def covered(shape: tuple[int, ...], outlines: np.ndarray) -> np.ndarray:
    """Whether each cell of a frame lies within an outline or its halo."""
    mask = np.zeros(shape, bool)
    _cover(mask, contiguous(outlines[:, ::POINT_STEP]))
    return mask


@compiled
def _cover(mask: np.ndarray, outlines: np.ndarray) -> None:
    for outline in outlines:
        top, bottom, left, right, radius = _cells_around(outline, mask.shape[0], mask.shape[1])
        for y in range(top, bottom):
            for x in range(left, right):
                if not mask[y, x]:
                    mask[y, x] = _depth_of_cell(outline, y, x) > -HALO_PX - HALO_RADII * radius


@compiled
def _explain(
    change: Change,
    outlines: np.ndarray,
    batch_index: np.ndarray,
    is_confident: np.ndarray,
    inner_first: np.ndarray,
    patches: np.ndarray,
    patch_rows: np.ndarray,
    corners: np.ndarray,
) -> np.ndarray:
    """`corners` says where each patch now begins, in cells. A negative row stands for no patch."""
    holds_something_new = np.zeros(len(outlines), np.bool_)
    for index in inner_first:
        outline, frame = outlines[index], batch_index[index]
        cells, unexplained = change.cells[frame], change.unexplained[frame]
        top, bottom, left, right, radius = _cells_around(outline, cells.shape[0], cells.shape[1])
        rim_contrast = _rim_contrast(cells, outline)
        for y in range(top, bottom):
            for x in range(left, right):
                if not unexplained[y, x]:
                    continue
                depth = _depth_of_cell(outline, y, x)
                if depth < -HALO_PX - HALO_RADII * radius:
                    continue
                in_interior = depth > RIM_PX + RIM_RADII * radius
                in_interior &= radius > MIN_RADIUS_WITH_INTERIOR_PX
                if is_confident[index] and depth >= -HALO_PX and not in_interior:
                    unexplained[y, x] = False
                    continue
                limits = change.limits[frame]
                threshold = threshold_at(cells[y, x], limits[0], limits[1])
                low, high = range_around(cells, y, x)
                patch_y, patch_x = y - corners[index, 0], x - corners[index, 1]
                in_patch = min(patch_y, patch_x) >= 0 and max(patch_y, patch_x) < PATCH_CELLS - 1
                if patch_rows[index] >= 0 and in_patch:
                    before = bilinear(patches[patch_rows[index]], patch_y, patch_x)
                    if abs(cells[y, x] - before) <= threshold + SHAKE_SHARE * (high - low):
                        unexplained[y, x] = False
                        continue
                if is_confident[index]:
                    is_deep = depth > INTERIOR_DEPTH_RADII * radius
                    least_edge = max(EDGE_THRESHOLDS * threshold, MIN_EDGE_OF_RIM * rim_contrast)
                    if depth > 0:
                        threshold = max(threshold, MIN_SPOT_OF_RIM * rim_contrast)
                    is_spot = _is_new_spot(cells, change.background, y, x, threshold)
                    unexplained[y, x] = is_spot or (is_deep and high - low > least_edge)
                holds_something_new[index] |= unexplained[y, x] and depth > 0
    return holds_something_new


@compiled
def _rim_contrast(cells: np.ndarray, outline: np.ndarray) -> float:
    """The mean range of the cells around each point of an outline."""
    total = 0.0
    for point in range(len(outline)):
        y = min(max(int(outline[point, 0]) // CELL_PX, 0), cells.shape[0] - 1)
        x = min(max(int(outline[point, 1]) // CELL_PX, 0), cells.shape[1] - 1)
        low, high = range_around(cells, y, x)
        total += high - low
    return total / len(outline)


@compiled
def _cells_around(outline: np.ndarray, height: int, width: int) -> tuple[int, int, int, int, float]:
    """The top, bottom, left and right of the cells that a droplet may change, and its radius."""
    radius = length_of(outline) / (2 * np.pi)
    halo = HALO_PX + HALO_RADII * radius
    top = left = np.inf
    bottom = right = -np.inf
    for point in range(len(outline)):
        top, bottom = min(top, outline[point, 0]), max(bottom, outline[point, 0])
        left, right = min(left, outline[point, 1]), max(right, outline[point, 1])
    return (
        max(int((top - halo) / CELL_PX), 0),
        min(int((bottom + halo) / CELL_PX) + 1, height),
        max(int((left - halo) / CELL_PX), 0),
        min(int((right + halo) / CELL_PX) + 1, width),
        radius,
    )


@compiled
def _depth_of_cell(outline: np.ndarray, y: int, x: int) -> float:
    """How many px inside the outline a cell's centre lies. It is negative outside."""
    return depth_in(outline, CELL_PX * y + (CELL_PX - 1) / 2, CELL_PX * x + (CELL_PX - 1) / 2)


# These are the offsets, in cells, of eight points around a cell. Point i lies opposite point i + 4.
_RING = 1.7 * np.array([[np.sin(angle), np.cos(angle)] for angle in np.arange(8) * np.pi / 4])


@compiled
def _is_new_spot(
    cells: np.ndarray, background: np.ndarray, y: int, x: int, threshold: float
) -> bool:
    """Whether a cell stands out as a particle or a satellite does, and is no mark on the glass."""
    rise = np.empty(len(_RING))  # how much brighter each point is than the cell
    for index, (dy, dx) in enumerate(_RING):
        rise[index] = bilinear(cells, y + dy, x + dx) - cells[y, x]
    if not _is_spot(rise, threshold):
        return False
    for index, (dy, dx) in enumerate(_RING):
        rise[index] -= bilinear(background, y + dy, x + dx) - background[y, x]
    return bool(np.isnan(rise.sum())) or _is_spot(rise, threshold)


@compiled
def _is_spot(rise: np.ndarray, threshold: float) -> bool:
    """Whether `rise`, given at each point of `_RING`, is clear along all four lines, either way.

    A rim does not stand out along its own direction. A spot may lie against a rim, so one side is
    enough on all lines but one.
    """
    for sign in (1, -1):
        needed = 1.5 * threshold
        for value in rise:
            needed = max(needed, sign * value / 2)
        lines = both_sides = 0
        for line in range(4):
            one_side, other_side = sign * rise[line] > needed, sign * rise[line + 4] > needed
            lines += one_side or other_side
            both_sides += one_side and other_side
        if lines == 4 and both_sides:
            return True
    return False
