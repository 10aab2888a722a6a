"""Where a frame shows something that the networks have not seen, judged on cells of 4 × 4 px."""

from typing import NamedTuple

import numpy as np

from napari_droptrack.outlines import ellipses
from napari_droptrack.outlines.geometry import depth_in, length_of
from napari_droptrack.segmentation.pyramid import Pyramid, bilinear
from napari_droptrack.support.compiling import compiled

LEVEL = 2
CELL = 4
SIGNIFICANT = 5.0  # times the noise
FAINTEST = 0.02  # of a cell's brightness or the picture's range, whichever is less
GLARE = 200  # times its droplets' brightness, that a dark picture's range may be
SHIMMER = 0.3  # of the range around a cell: what a shake of about a pixel changes
SWAY = 0.6  # how far a cell may turn into its neighbour in the background, as the camera drifts
HALO = 4.0  # px around an outline, and
HALO_SHARE = 0.1  # this share of its radius, that its droplet may change
RIM = 3.0  # px within an outline, where nothing else can be made out
HOLLOW = 8.0  # px; a droplet of less radius is all rim
CORE = 0.45  # of the radius; below this depth an edge is not the droplet's own


class Change(NamedTuple):
    cells: np.ndarray  # the frame, under the background's lamp
    difference: np.ndarray  # from the background, and NaN where that was never seen
    limits: tuple[float, float]  # of the difference that counts
    unexplained: np.ndarray  # whether each cell calls for a search; droplets clear theirs


class Background:
    """What each cell showed when it was searched and held no droplet, the last two times.

    With only the last, whatever passed by unrecognised would leave a change behind it.
    """

    def __init__(self, first: Pyramid) -> None:
        self._cells = np.full_like(first.levels[LEVEL], np.nan)
        self._earlier = self._cells.copy()

    def compare(self, pyramid: Pyramid) -> Change:
        """Noise, shake and a change of lamp do not count."""
        stride = int(np.sqrt(self._cells.size / 600)) + 1
        before, now = self._cells[::stride, ::stride], pyramid.levels[LEVEL][::stride, ::stride]
        seen = before == before
        before, now = before[seen], now[seen]
        was, become = _quantile(np.abs(before), 0.5), _quantile(np.abs(now), 0.5)
        gain = was / become if 0.3 * become < was < 3 * become else 1.0
        # The quietest quarter gives the noise, unless everything has changed. A pixel's bounds it.
        pixels = pyramid.levels[0][:: CELL * stride]
        grain = np.diff(pixels[:, : pixels.shape[1] // 2 * 2].reshape(-1, 2)[:: 2 * stride])
        in_time = _quantile(np.abs(gain * now - before), 0.25) / 0.32
        noise = min(in_time, 1.5 * gain * _quantile(np.abs(grain), 0.25))
        most = FAINTEST * gain * pyramid.span
        floors = (
            max(min(FAINTEST * 0.7 * was, most), most / GLARE) if before.size else most / GLARE,
            most,
        )
        limits = (max(SIGNIFICANT * noise, floors[0]), max(SIGNIFICANT * noise, most))
        cells = pyramid.levels[LEVEL] * np.float32(gain)
        difference = _difference(cells, self._cells, self._earlier)
        unexplained = _changed(cells, self._cells, difference, limits, floors)
        return Change(cells, difference, limits, unexplained)

    def learn(self, change: Change, outlines: np.ndarray, only_unseen: bool) -> None:
        """From a frame that was searched, apart from the cells of its droplets."""
        searched = np.isnan(self._cells)
        if not only_unseen:
            searched |= change.unexplained
        if searched.any():
            _uncover(searched, outlines)
            np.copyto(self._earlier, self._cells, where=searched)
            np.copyto(self._cells, change.cells, where=searched)


def touch(change: Change, drops: np.ndarray) -> np.ndarray:
    """Whether the box around each ellipse holds an unexplained cell."""
    reach = ellipses.half_sides(drops) + 1
    corners = (np.hstack([drops[:, :2] - reach, drops[:, :2] + reach]) / CELL).clip(0).astype(int)
    return np.array(
        [change.unexplained[y : b + 1, x : r + 1].any() for y, x, b, r in corners.tolist()], bool
    )


def differs(one: Pyramid, other: Pyramid) -> bool:
    """By more than compression makes a repeated picture flicker. Fresh noise does."""
    most = FAINTEST * min(one.span, other.span)
    return _any_beyond(one.levels[LEVEL], other.levels[LEVEL], (most / GLARE, most))


@compiled
def _any_beyond(one: np.ndarray, other: np.ndarray, limits: tuple[float, float]) -> bool:
    for y in range(len(one)):
        beyond = 0
        for x in range(one.shape[1]):
            beyond += abs(one[y, x] - other[y, x]) > threshold_at(one[y, x], limits)
        for x in range(one.shape[1] if beyond else 0):
            least, most = _extremes_around(one, y, x)
            flicker = 1.5 * threshold_at(one[y, x], limits) + SHIMMER / 3 * (most - least)
            if abs(one[y, x] - other[y, x]) > flicker:
                return True
    return False


def _quantile(values: np.ndarray, share: float) -> float:
    rank = int(share * values.size)
    return float(np.partition(values, rank, axis=None)[rank]) if values.size else np.inf


@compiled
def _difference(cells: np.ndarray, latest: np.ndarray, earlier: np.ndarray) -> np.ndarray:
    difference = np.empty_like(cells)
    for y in range(len(cells)):
        for x in range(cells.shape[1]):
            one, other = cells[y, x] - latest[y, x], cells[y, x] - earlier[y, x]
            difference[y, x] = other if abs(other) < abs(one) else one
    return difference


@compiled
def threshold_at(brightness: float, limits: tuple[float, float]) -> float:
    return min(max(FAINTEST * abs(brightness), limits[0]), limits[1])


@compiled
def _extremes_around(cells: np.ndarray, y: int, x: int) -> tuple[float, float]:
    above, below = cells[max(y - 1, 0), x], cells[min(y + 1, len(cells) - 1), x]
    left, right = cells[y, max(x - 1, 0)], cells[y, min(x + 1, cells.shape[1] - 1)]
    return min(cells[y, x], above, below, left, right), max(cells[y, x], above, below, left, right)


@compiled
def _changed(
    cells: np.ndarray,
    background: np.ndarray,
    difference: np.ndarray,
    limits: tuple[float, float],
    floors: tuple[float, float],
) -> np.ndarray:
    height, width = cells.shape
    changed = np.zeros((height, width), np.bool_)
    for y in range(height):
        for x in range(width):
            faint = max(threshold_at(cells[y, x], floors), limits[0] / 2.5)  # for nine together
            if abs(difference[y, x]) <= faint:
                continue
            least, most = _extremes_around(cells, y, x)
            if np.isnan(difference[y, x]):  # first seen, so any edge is news
                changed[y, x] = most - least > 1.5 * faint
                continue
            shimmer = SHIMMER * (most - least)
            least, most = _extremes_around(background, y, x)
            towards = most if difference[y, x] > 0 else least
            if abs(towards - background[y, x]) > 0:
                shimmer += SWAY * abs(towards - background[y, x])
            threshold = threshold_at(cells[y, x], limits)
            total = company = 0.0
            for near_y in range(max(y - 1, 0), min(y + 2, height)):
                for near_x in range(max(x - 1, 0), min(x + 2, width)):
                    total += difference[near_y, near_x]
                    company += abs(difference[near_y, near_x]) > threshold
            # A lone, weak cell is the flicker of compression.
            needed = threshold if company > 1 else 2 * threshold
            together = abs(total) / 9 - shimmer / 2 > faint
            changed[y, x] = together or abs(difference[y, x]) - shimmer > needed
    return changed


@compiled
def cells_around(outline: np.ndarray, shape: tuple[int, int]) -> tuple[int, int, int, int, float]:
    """The top, bottom, left and right of the cells that a droplet may change, and its radius."""
    radius = length_of(outline) / (2 * np.pi)
    halo = HALO + HALO_SHARE * radius
    top = left = np.inf
    bottom = right = -np.inf
    for point in range(len(outline)):
        top, bottom = min(top, outline[point, 0]), max(bottom, outline[point, 0])
        left, right = min(left, outline[point, 1]), max(right, outline[point, 1])
    return (
        max(int((top - halo) / CELL), 0),
        min(int((bottom + halo) / CELL) + 1, shape[0]),
        max(int((left - halo) / CELL), 0),
        min(int((right + halo) / CELL) + 1, shape[1]),
        radius,
    )


@compiled
def _depth_of_cell(outline: np.ndarray, y: int, x: int) -> float:
    return depth_in(outline, CELL * y + (CELL - 1) / 2, CELL * x + (CELL - 1) / 2)


@compiled
def _uncover(mask: np.ndarray, outlines: np.ndarray) -> None:
    for outline in outlines:
        top, bottom, left, right, radius = cells_around(outline, mask.shape)
        for y in range(top, bottom):
            for x in range(left, right):
                if mask[y, x] and _depth_of_cell(outline, y, x) > -HALO - HALO_SHARE * radius:
                    mask[y, x] = False


@compiled
def explain(
    change: Change,
    outlines: np.ndarray,
    order: np.ndarray,
    memory: np.ndarray,
    page: np.ndarray,
    drift: np.ndarray,
) -> np.ndarray:
    """Clear the cells that these droplets account for. Returns which of them hold something new.

    A droplet looked as on its `page` of the `memory`, and has moved by `drift` since. One that was
    just found has page -1. In the `order`, small droplets come before their hosts.
    """
    cells, difference, limits, unexplained = change
    holds_more = np.zeros(len(outlines), np.bool_)
    for index in order:
        outline = outlines[index]
        moved = drift[index] / CELL
        remembered = memory[page[index]]
        top, bottom, left, right, radius = cells_around(outline, cells.shape)
        for y in range(top, bottom):
            for x in range(left, right):
                depth = _depth_of_cell(outline, y, x) if unexplained[y, x] else -np.inf
                if depth < -HALO - HALO_SHARE * radius:
                    continue
                threshold = threshold_at(cells[y, x], limits)
                least, most = _extremes_around(cells, y, x)
                around = most - least
                if page[index] >= 0:
                    was = bilinear(remembered, y - moved.imag, x - moved.real)
                    if abs(cells[y, x] - was) <= threshold + SHIMMER * around:
                        unexplained[y, x] = False
                        continue
                in_the_open = depth < -HALO or (depth > RIM and radius > HOLLOW)
                spot = _is_spot(cells, y, x, threshold) and _is_spot(difference, y, x, threshold)
                detail = depth > CORE * radius and around > 3 * threshold
                unexplained[y, x] = in_the_open and (spot or detail)
                holds_more[index] |= unexplained[y, x]
    return holds_more


@compiled
def _is_spot(cells: np.ndarray, y: int, x: int, threshold: float) -> bool:
    """A cell or a satellite stands out along every line through it. A rim does not along itself.

    It may have a rim on one side. NaN may hide one.
    """
    ring = np.empty(len(_RING))
    for index, (dy, dx) in enumerate(_RING):
        ring[index] = bilinear(cells, y + dy, x + dx) - cells[y, x]
    if np.isnan(ring.sum()):
        return True
    for sign in (1, -1):
        enough = max(1.5 * threshold, max(sign * ring.max(), sign * ring.min()) / 2)
        lines = sides = 0
        for line in range(4):
            clear = int(sign * ring[line] > enough) + int(sign * ring[line + 4] > enough)
            lines += clear > 0
            sides += clear
        if lines == 4 and sides > 4:
            return True
    return False


_RING = 1.7 * np.array([[np.sin(angle), np.cos(angle)] for angle in np.arange(8) * np.pi / 4])
