"""From outlines to pixels."""

import numpy as np

from napari_droptrack.support.compiling import compiled, plain

SAMPLES = 4  # lines across each row of pixels


def paint(canvas: np.ndarray, outlines: np.ndarray, values: np.ndarray) -> None:
    """Each outline takes as many pixels as its area: those that it covers most.

    Taking all whose centres lie within it would miss a small drop's area by a few percent.
    """
    _paint(canvas, plain(outlines), values.astype(canvas.dtype))


@compiled
def _paint(canvas: np.ndarray, outlines: np.ndarray, values: np.ndarray) -> None:
    for index in range(len(outlines)):
        y, x = outlines[index, :, 0] + 0.5, outlines[index, :, 1] + 0.5
        top, left = max(int(y.min()), 0), max(int(x.min()), 0)
        box = canvas[top : max(int(y.max()) + 1, 0), left : max(int(x.max()) + 1, 0)]
        cover = _coverage(y - top, x - left, box.shape[0], box.shape[1]).ravel()
        partly = np.flatnonzero((cover > 0) & (cover < 1))
        order = partly[np.argsort(-cover[partly])]
        cover[order[: round(cover[partly].sum())]] = 1
        for cell in np.flatnonzero(cover >= 1):
            box[cell // box.shape[1], cell % box.shape[1]] = values[index]


@compiled
def _coverage(y: np.ndarray, x: np.ndarray, height: int, width: int) -> np.ndarray:
    """The share of each pixel within the outline. Here pixels have their corners at integers."""
    cover = np.zeros((height, width))
    found = np.empty(len(y))
    for line in range(height * SAMPLES):
        for span in range(0, crossings_of(y, x, (line + 0.5) / SAMPLES, found) - 1, 2):
            start, end = max(found[span], 0), min(found[span + 1], width)
            for column in range(int(start), int(np.ceil(end))):
                cover[line // SAMPLES, column] += (
                    min(end, column + 1) - max(start, column)
                ) / SAMPLES
    return cover


@compiled
def crossings_of(y: np.ndarray, x: np.ndarray, row: float, found: np.ndarray) -> int:
    """Fill `found` with where the outline crosses this row, from the left. Returns how often."""
    count = 0
    for end in range(len(y)):
        if (y[end - 1] > row) != (y[end] > row):
            at = x[end] + (row - y[end]) / (y[end - 1] - y[end]) * (x[end - 1] - x[end])
            slot = count
            while slot and found[slot - 1] > at:
                found[slot] = found[slot - 1]
                slot -= 1
            found[slot] = at
            count += 1
    return count
