"""Cut a silhouette's edge at its corners, into smooth arcs. Points are complex, x + iy."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from napari_droptrack.segmentation.attached.silhouette import Edge

# A turn is measured this far to either side of a point: the larger of the two.
SPAN_BLURS = 2.0
SPAN_SIZES = 0.006  # of the picture
BEND_SPANS = 10  # a corner is a turn beyond the median over so many spans
CORNER_JITTERS = 8  # and beyond so many times the median of such turns, as on a jagged edge
MIN_SLANT = 0.15  # a side with less, in px across per px along, has no tip to turn back at
MAX_BLEMISH_SPANS = 12  # a shorter rough stretch is dust or a glint, if the edge goes on as before


class End(NamedTuple):
    """One end of an arc, with the edge on both sides of it, each in order from there."""

    inner: np.ndarray
    outer: np.ndarray  # it is empty at the picture's border
    outer_ground: np.ndarray


Ends = tuple[End, End]  # in the outline's order: where a free edge stops, and where it starts again


class Arc(NamedTuple):
    edge: Edge
    rows: np.ndarray  # its points among the edge's, without those of blemishes
    span: int  # it stops about this many px short of a corner

    @property
    def points(self) -> np.ndarray:
        return self.edge.points[self.rows]

    @property
    def start(self) -> End:
        before = np.arange(self.rows[0])[::-1]
        return End(self.points, self.edge.points[before], self.edge.ground[before])

    @property
    def stop(self) -> End:
        after = slice(self.rows[-1] + 1, None)
        return End(self.points[::-1], self.edge.points[after], self.edge.ground[after])


def arcs_of(edge: Edge, shape: tuple[int, ...], min_corner_rad: float) -> list[Arc]:
    """The arcs of an edge in a picture of this shape."""
    span = round(max(SPAN_BLURS * edge.blur_px, SPAN_SIZES * np.sqrt(np.prod(shape)), 3))
    lap = len(edge.points)
    if edge.is_closed:  # three laps from its lowest point, so that each arc has both its neighbours
        rows = (np.arange(3 * lap) + edge.points.imag.argmax()) % lap
        edge = edge._replace(points=edge.points[rows], ground=edge.ground[rows])
    tangents = ndimage.gaussian_filter1d(np.gradient(edge.points), span / 3, mode="nearest")
    heading = np.unwrap(np.angle(tangents))
    padded = np.pad(heading, span, "edge")
    turn = padded[2 * span :] - padded[: -2 * span]
    bend = ndimage.median_filter(turn, BEND_SPANS * span + 1, mode="reflect")
    excess = np.abs(turn - bend)
    corner = max(min_corner_rad, CORNER_JITTERS * np.median(excess))
    is_rough = ndimage.maximum_filter1d(excess > corner, span | 1)

    bounds = np.flatnonzero(np.diff(~is_rough, prepend=False, append=False)).reshape(-1, 2)
    pieces = [np.arange(start, stop) for start, stop in bounds if stop - start > span]
    joined = pieces[:1]
    for before, after in pairwise(pieces):
        left, right = before[-1] - span // 2, after[0] + span // 2
        expected = (bend[left] + bend[right]) / 2 * (right - left) / (2 * span)
        goes_on = abs(heading[right] - heading[left] - expected) < corner
        chord = edge.points[right] - edge.points[left]
        goes_on &= abs(np.angle(chord * (tangents[left] + tangents[right]).conj())) < corner
        if goes_on and abs(chord) < MAX_BLEMISH_SPANS * span:
            joined[-1] = np.append(joined[-1], after)
        else:
            joined.append(after)
    if edge.is_closed:
        whole = [rows for rows in joined if lap <= rows[0] < 2 * lap]
        joined = whole or [rows[(lap <= rows) & (rows < 2 * lap)] for rows in joined]
    return [Arc(edge, rows, span) for rows in joined if len(rows) > span]


def corners_of(ends: Ends, span: int) -> np.ndarray:
    return np.array([np.append(end.inner[0], end.outer)[corner_of(end, span)] for end in ends])


def corner_of(end: End, span: int) -> int:
    """How many of the outer points lead up to the corner.

    That is the tip at which the edge turns back sideways, or else the point where it turns most.
    """
    path = np.append(end.inner[0], end.outer[: 10 * span])
    heading = end.inner[0] - end.inner[: span + 1][-1]
    onward = np.sign(heading.real) * path.real
    has_turned = onward < np.maximum.accumulate(onward) - 1
    if abs(heading.real) > MIN_SLANT * abs(heading) and has_turned.any():
        return int(onward[: has_turned.argmax()].argmax())
    path = np.append(end.inner[span:0:-1], path[: 5 * span])
    chords = path[span:] - path[:-span]
    turns = np.abs(np.angle(chords[span:] * chords[:-span].conj()))
    return int(turns.argmax()) if len(turns) else 0
