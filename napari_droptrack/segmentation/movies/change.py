"""Background subtraction: where a frame shows something that no outline accounts for.

Frames are compared on cells of 4 × 4 px. A list of cells has rows of (frame, y, x). Outlines are
(points, 2) arrays of (y, x), in full-size px.
"""

from typing import Any, NamedTuple

import numpy as np

from napari_droptrack.segmentation.batch import CELL_LEVEL, CELL_PX, Batch
from napari_droptrack.segmentation.pyramid import to_level
from napari_droptrack.support.compiling import compiled

SAMPLE_CELLS = 600  # the illumination and the noise are estimated from about this many cells
LOWER_QUARTILE_SIGMAS = 0.32  # a quarter of normal noise is smaller than this many sigmas

NOISE_SIGMAS = 5.0  # a change must be this many times the noise
MIN_CONTRAST = 0.02  # a change must be this share of the cell's value, or of the picture's range
MAX_GLARE_RATIO = 200  # on a dark background, the threshold may fall by up to this factor
SHAKE_SHARE = 0.3  # a shake of about a pixel changes a cell by this share of the range around it
DRIFT_SHARE = 0.6  # as the camera drifts, a cell may go this far towards its neighbour's value
MEAN_NOISE_RATIO = 2.5  # a cell is taken to be this many times as noisy as a mean of 3 × 3 cells
PATCH_CELLS = 32  # the side of the square of cells that is kept with an outline


class Change(NamedTuple):
    """How some frames differ from the background. Most arrays are (frames, rows, columns)."""

    cells: np.ndarray  # scaled to the background's illumination
    background: np.ndarray  # one frame, which is NaN where it was never seen
    gains: np.ndarray  # the factor that scaled each frame
    # For each frame, the lowest and the highest threshold of a cell, and then of 3 × 3 cells.
    limits: np.ndarray
    differs: np.ndarray  # whether each cell may have changed
    unexplained: np.ndarray  # the same, until an outline accounts for the cell

    def clear_cells(self) -> np.ndarray:
        """The list of unexplained cells that have changed by more than noise, shake or drift."""
        listed = np.column_stack(
            np.unravel_index(np.flatnonzero(self.unexplained), self.cells.shape)
        )
        return listed[_have_changed(self.cells, self.background, self.limits, listed)]

    def patches(
        self, batch_index: np.ndarray, centres: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The square of cells around each centre, which is in px, and the first cell of each."""
        corners = np.rint(to_level(centres, CELL_LEVEL)) - PATCH_CELLS // 2
        y, x = (corners.astype(int)[..., None] + np.arange(PATCH_CELLS)).swapaxes(0, 1)
        height, width = self.background.shape
        y, x = y.clip(0, height - 1)[:, :, None], x.clip(0, width - 1)[:, None, :]
        return self.cells[batch_index[:, None, None], y, x], corners


class Background:
    """What each cell shows with no droplet on it, in the light of the first frame."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.cells = np.full([-(-side // CELL_PX) for side in shape], np.nan, np.float32)
        self._median = 0.0  # of a whole frame in that light

    def compare(self, batch: Batch) -> Change:
        """Find the cells that differ from the background, in whatever light each frame has."""
        stride = int(np.sqrt(self.cells.size / SAMPLE_CELLS)) + 1
        before = self.cells[::stride, ::stride].ravel()
        now = batch.cells[:, ::stride, ::stride].reshape(len(batch), -1)

        # The gain undoes a change in illumination, unless that is too large to be one.
        medians = _quantile(np.abs(now), 0.5)
        comparable = (0.3 * medians < self._median) & (self._median < 3 * medians)
        gains = np.divide(self._median, medians, out=np.ones(len(batch)), where=comparable)
        if not comparable[-1]:
            self._median = medians[-1]

        differences = (gains[:, None] * now - before)[:, ~np.isnan(before)]
        limits = _limits(batch, differences, gains, gains * medians, CELL_PX * stride)
        cells, differs = _scale_and_compare(
            batch.cells, self.cells, gains.astype(np.float32), limits
        )
        return Change(cells, self.cells, gains, limits, differs, differs.copy())


def _limits(
    batch: Batch, differences: np.ndarray, gains: np.ndarray, medians: np.ndarray, step: int
) -> np.ndarray:
    """The `Change.limits`, given a sample of each frame's differences from the background."""
    # The change since the background overstates the noise if the whole frame has changed, or is
    # inf if there is no background yet. So the noise between adjacent pixels bounds it.
    temporal_noise = _quantile(np.abs(differences), 0.25) / LOWER_QUARTILE_SIGMAS
    noise = np.minimum(temporal_noise, 1.5 * gains * _pixel_noise(batch.grey, step))

    # A cell's threshold grows with its value, between two limits. It is at least that of a cell a
    # little darker than the median.
    highest = MIN_CONTRAST * gains * batch.spans
    of_darker_cell = MIN_CONTRAST * 0.7 * medians
    noiseless = np.column_stack(
        [np.clip(of_darker_cell, highest / MAX_GLARE_RATIO, highest), highest]
    )
    of_one = np.maximum(noiseless, NOISE_SIGMAS * noise[:, None])
    of_nine = np.maximum(noiseless, of_one[:, :1] / MEAN_NOISE_RATIO)
    return np.hstack([of_one, of_nine]).astype(np.float32)


def _quantile(values: np.ndarray, share: float) -> np.ndarray:
    """Each row's quantile without interpolation, which is quicker than numpy's, or inf if empty."""
    if values.size == 0:
        return np.full(len(values), np.inf)
    rank = int(share * values.shape[1])
    return np.partition(values, rank, axis=1)[:, rank]


def _pixel_noise(grey: np.ndarray, step: int) -> np.ndarray:
    """The lower quartile of the difference between adjacent pixels, from a sparse sample."""
    left, right = grey[:, ::step, :-1:step].astype(np.float32), grey[:, ::step, 1::step]
    return _quantile(np.abs(right - left).reshape(len(grey), -1), 0.25)


@compiled
def threshold_at(value: Any, lowest: Any, highest: Any) -> Any:
    """The smallest change that counts in a cell of this value."""
    return min(max(np.float32(MIN_CONTRAST) * abs(value), lowest), highest)


@compiled
def range_around(cells: np.ndarray, y: int, x: int) -> tuple[float, float]:
    """The lowest and highest value of a cell and its four neighbours."""
    above, below = cells[max(y - 1, 0), x], cells[min(y + 1, len(cells) - 1), x]
    left, right = cells[y, max(x - 1, 0)], cells[y, min(x + 1, cells.shape[1] - 1)]
    return min(cells[y, x], above, below, left, right), max(cells[y, x], above, below, left, right)


@compiled
def _scale_and_compare(
    cells: np.ndarray, background: np.ndarray, gains: np.ndarray, limits: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The cells times their gains, and which of them pass the lower threshold or have no past."""
    scaled = np.empty_like(cells)
    differs = np.empty(cells.shape, np.bool_)
    before = background.ravel()
    for frame in range(len(cells)):
        now, out, mask = cells[frame].ravel(), scaled[frame].ravel(), differs[frame].ravel()
        gain, lowest, highest = gains[frame], limits[frame, 2], limits[frame, 3]
        for cell in range(len(now)):
            value = gain * now[cell]
            out[cell] = value
            mask[cell] = not abs(value - before[cell]) <= threshold_at(value, lowest, highest)
    return scaled, differs


@compiled
def _have_changed(
    cells: np.ndarray, background: np.ndarray, limits: np.ndarray, listed: np.ndarray
) -> np.ndarray:
    """Whether each listed cell has changed clearly by itself, or faintly with those around it."""
    height, width = background.shape
    is_crowded = np.isnan(background).mean() > 0.5
    changed = np.empty(len(listed), np.bool_)
    for at in range(len(listed)):
        frame, y, x = listed[at, 0], listed[at, 1], listed[at, 2]
        image = cells[frame]
        threshold = threshold_at(image[y, x], limits[frame, 0], limits[frame, 1])
        mean_threshold = threshold_at(image[y, x], limits[frame, 2], limits[frame, 3])
        difference = image[y, x] - background[y, x]
        low, high = range_around(image, y, x)
        if np.isnan(difference):
            # With no background yet, any edge counts. In a foam, a droplet's own edges are all
            # taken for its neighbours', and only its blank middle is left.
            changed[at] = is_crowded or high - low > 1.5 * mean_threshold
            continue
        from_motion = SHAKE_SHARE * (high - low) + _from_drift(background, y, x, difference > 0)
        total = above_threshold = 0.0  # over the 3 × 3 cells
        for near_y in range(max(y - 1, 0), min(y + 2, height)):
            for near_x in range(max(x - 1, 0), min(x + 2, width)):
                near = image[near_y, near_x] - background[near_y, near_x]
                total += near
                above_threshold += abs(near) > threshold
        # A lone, weak cell is the flicker of compression.
        needed = threshold if above_threshold > 1 else 2 * threshold
        mean_changed = abs(total) / 9 - from_motion / 2 > mean_threshold
        changed[at] = mean_changed or abs(difference) - from_motion > needed
    return changed


@compiled
def _from_drift(background: np.ndarray, y: int, x: int, brighter: bool) -> float:
    """How much brighter, or darker, the camera's drift could make a cell of the background."""
    low, high = range_around(background, y, x)
    neighbour = high if brighter else low
    step = abs(neighbour - background[y, x])
    return 0.0 if np.isnan(step) else DRIFT_SHARE * step
