"""Convert outlines to pixels by scan lines."""

import numpy as np

from napari_droptrack.support.compiling import compiled, contiguous

SCAN_LINES_PER_PIXEL = 4


def paint(canvas: np.ndarray, outlines: np.ndarray, values: np.ndarray) -> None:
    """Fill each outline with its value, in exactly as many pixels as its area.

    They are the pixels that it covers most. Taking all whose centres lie within it, as
    `skimage.draw.polygon` does, would miss a small drop's area by a few percent.
    """
    _paint(canvas, contiguous(outlines), values.astype(canvas.dtype))


@compiled
def _paint(canvas: np.ndarray, outlines: np.ndarray, values: np.ndarray) -> None:
    for index in range(len(outlines)):
        y, x = outlines[index, :, 0] + 0.5, outlines[index, :, 1] + 0.5
        top, left = max(int(y.min()), 0), max(int(x.min()), 0)
        box = canvas[top : max(int(y.max()) + 1, 0), left : max(int(x.max()) + 1, 0)]
        cover = _coverage(y - top, x - left, box.shape[0], box.shape[1]).ravel()
        partly = np.flatnonzero((cover > 0) & (cover < 1))
        fullest_first = partly[np.argsort(-cover[partly])]
        missing_area = round(cover[partly].sum())
        cover[fullest_first[:missing_area]] = 1
        for pixel in np.flatnonzero(cover >= 1):
            box[pixel // box.shape[1], pixel % box.shape[1]] = values[index]


@compiled
def _coverage(y: np.ndarray, x: np.ndarray, height: int, width: int) -> np.ndarray:
    """Return the share of each pixel within the outline. Here pixels have corners at integers."""
    cover = np.zeros((height, width))
    crossings = np.empty(len(y))
    for line in range(height * SCAN_LINES_PER_PIXEL):
        count = crossings_of(y, x, (line + 0.5) / SCAN_LINES_PER_PIXEL, crossings)
        for span in range(0, count - 1, 2):
            start, end = max(crossings[span], 0), min(crossings[span + 1], width)
            for column in range(int(start), int(np.ceil(end))):
                overlap = min(end, column + 1) - max(start, column)
                cover[line // SCAN_LINES_PER_PIXEL, column] += overlap / SCAN_LINES_PER_PIXEL
    return cover


@compiled
def spans_of(outline: np.ndarray, height: int, width: int) -> np.ndarray:
    """Return rows of (y, left, right) for the runs of pixels whose centres lie within an outline.

    This is a scanline fill. Each edge lists the rows that it crosses, and the crossings of a row
    pair up from left to right.
    """
    crossings = []  # each as its place in the picture's pixels, with one more column at the end
    for end in range(len(outline)):
        y0, x0, y1, x1 = outline[end - 1, 0], outline[end - 1, 1], outline[end, 0], outline[end, 1]
        for row in range(max(int(np.ceil(min(y0, y1))), 0), min(int(np.ceil(max(y0, y1))), height)):
            x = x1 + (row - y1) / (y0 - y1) * (x0 - x1)
            crossings.append(row * (width + 1) + min(max(int(np.ceil(x)), 0), width))
    places = np.sort(np.array(crossings))
    spans = np.empty((len(places) // 2, 3), np.int64)
    for span in range(len(spans)):
        spans[span, 0], spans[span, 1] = divmod(places[2 * span], width + 1)
        spans[span, 2] = places[2 * span + 1] % (width + 1)
    return spans


@compiled
def crossings_of(y: np.ndarray, x: np.ndarray, row: float, crossings: np.ndarray) -> int:
    """Fill `crossings` with each x at which the outline crosses this row, and return how many.

    They are sorted from left to right.
    """
    count = 0
    for end in range(len(y)):
        if (y[end - 1] > row) != (y[end] > row):
            crossing = x[end] + (row - y[end]) / (y[end - 1] - y[end]) * (x[end - 1] - x[end])
            position = count  # An insertion sort keeps the crossings in order.
            while position and crossings[position - 1] > crossing:
                crossings[position] = crossings[position - 1]
                position -= 1
            crossings[position] = crossing
            count += 1
    return count
