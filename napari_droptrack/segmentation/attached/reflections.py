"""Find the baseline of a glossy surface, from a drop's reflection or from the surface's horizon.

Points are complex, x + iy.
"""

import numpy as np

from napari_droptrack.outlines.lines import Line
from napari_droptrack.segmentation.attached.arcs import Arc, End, Ends, corner_of
from napari_droptrack.segmentation.attached.silhouette import Levels, values_at

MIRROR_PX = 0.5  # a reflection's distance from the baseline varies less from the drop's own
MIN_SLANT = 0.04  # of the edge at a mirror, across per along. With less it shows no corner there
MAX_SQUARE_SLANT = 0.25  # with up to this, its corner is too weak to overrule other evidence
MIN_REFLECTION_PX = 8
MIN_STEP = 0.05  # a step of brightness is at least this share of the picture's contrast
MIN_SHARE_OF_STEP = 0.6  # that lies within the blur of the drop's own edge, if it is in focus
MAX_SPANS_TO_HORIZON = 5  # from the ends of an arc that does not cross it


def mirror_line(ends: Ends, line: Line, span: int) -> Line | None:
    """The line about which the edge is symmetric at both corners, if there is one."""
    for reach in (3 * span, 3 * span // 2):  # the surface may end just below the drop
        points = [_on_mirror(end, line, span, reach) for end in ends]
        if np.isfinite(points).all():
            return Line.through(*line.to_picture(np.array(points)))
    return None


def _on_mirror(end: End, line: Line, span: int, reach: int) -> complex:
    """Where an edge meets its reflection at a corner, in the line's frame, or else NaN."""
    path = line.to_frame(np.append(end.inner[: 4 * span][::-1], end.outer))
    corner = min(len(end.inner), 4 * span) + corner_of(end, span) - 1
    steps = np.arange(reach // 3, reach)
    if not reach <= corner < len(path) - reach:
        return complex(np.nan)
    own, reflected = path[corner - steps], path[corner + steps].conj()
    _, slant, _ = np.polyfit(steps, (own + reflected).real / 2, 2)
    if np.std(own - reflected) > MIRROR_PX or abs(slant) < MIN_SLANT:
        return complex(np.nan)
    # The corner was found only to a few px. Were it right, the two sides would not differ in x.
    onward = (own[-1] - own[0]) / (steps[-1] - steps[0])
    shift = np.mean(own - reflected).real / 2 / np.copysign(max(abs(onward.real), MIN_SLANT), slant)
    return complex(path[corner].real, np.mean(own - reflected).imag / 2 - shift * onward.imag)


def best_mirror(edge: np.ndarray, baseline: Line, lowest_px: float) -> tuple[Line, float] | None:
    """The parallel above a baseline about which a drop is most nearly symmetric, and its misfit.

    Only the edge above `lowest_px` is used, and all of it below that line must have its image.
    """
    points = baseline.to_frame(edge)
    top = points.imag.argmax()
    heights = np.arange(lowest_px, 0.9 * points.imag[top], 0.5)
    right, left = (
        np.interp(heights, side.imag, side.real) for side in (points[:top], points[:top:-1])
    )
    radii = (right - left) / 2
    rows = range(2 * MIN_REFLECTION_PX, len(radii) // 2)
    misfits = [np.std(radii[:row] - radii[2 * row : row : -1]) for row in rows]
    if not misfits:
        return None
    origin = baseline.to_picture(1j * heights[rows[np.argmin(misfits)]])
    return baseline._replace(origin=complex(origin)), float(min(misfits))


def steepest_fall(
    line: Line, places: np.ndarray, reach_px: float, grey: np.ndarray, least: float
) -> Line | None:
    """The line near this one across which the brightness falls fastest, if it falls by `least`.

    `places` is two rows of positions along the line. With a negative `least`, it is a rise.
    """
    heights = np.arange(-1 - reach_px, 1 + reach_px, 0.1)
    points = line.to_picture(np.add.outer(1j * heights, places))
    profiles = values_at(grey, points.ravel()).reshape(points.shape).mean(axis=2) / least
    if (profiles[-1] - profiles[0]).min() < 1:
        return None
    falls = profiles[10:] - profiles[:-10]  # over a pixel
    weights = (falls - 0.7 * falls.max(axis=0)).clip(0)
    shifts = heights[5:-5] @ weights / weights.sum(axis=0)
    return Line.through(*line.to_picture(places.mean(axis=1) + 1j * shifts))


def horizon(edge: np.ndarray, arc: Arc, grey: np.ndarray, levels: Levels) -> Line | None:
    """The first sharp and lasting step beside a drop to a surface that is too pale to be traced.

    The drop's edge must end there, or cross it squarely, as it does into a reflection.
    """
    reach, least = round(1 + arc.edge.blur_px), MIN_STEP * (levels.light - levels.dark)
    lowest = edge.imag.max() + max(MAX_SPANS_TO_HORIZON * arc.span, np.ptp(edge.real) / 2)
    rows = np.arange(int(edge.imag.min()), lowest)
    aside = 3 * arc.span + np.arange(16)  # an arc stops short of a sharp corner
    strips = np.array([edge.real.max() + aside, edge.real.min() - aside])
    found = []
    for columns in strips:
        points = np.add.outer(1j * rows, columns)
        profile = values_at(grey, points.ravel()).reshape(points.shape).mean(axis=1)
        above, below = profile[: -2 * reach], profile[2 * reach :]
        brightest_below = np.maximum.accumulate(below[::-1])[::-1]
        steps = np.flatnonzero((above - brightest_below > least) & (below > levels.edge))
        if len(steps) == 0:
            return None
        near = slice(steps[0], steps[0] + 3 * reach)
        at = steps[0] + int((above - below)[near].argmax())
        wider_fall = above[max(at - 2 * reach, 0)] - below[: at + 2 * reach + 1][-1]
        if below[at] < levels.edge or above[at] - below[at] < MIN_SHARE_OF_STEP * wider_fall:
            return None
        found.append(complex(columns.mean(), rows[at] + reach))
    rough = Line.through(*found)
    places = rough.to_frame(strips + 1j * np.imag(found)[:, None]).real
    line = steepest_fall(rough, places, reach, grey, least) or rough
    ends_there = np.abs(line.to_frame(edge[[0, -1]]).imag).max() < MAX_SPANS_TO_HORIZON * arc.span
    return line if ends_there or meets_squarely(edge, line) else None


def meets_squarely(edge: np.ndarray, line: Line) -> bool:
    """Whether an edge crosses a line at about a right angle, wherever it does."""
    points = line.to_frame(edge)
    rows = np.flatnonzero(np.diff(points.imag > 0))
    before, after = points[np.maximum(rows - 4, 0)], points[np.minimum(rows + 5, len(points) - 1)]
    chords = np.append(points[rows] - before, after - points[rows])
    slants = np.abs(chords.real) / (np.abs(chords) + 1e-9)
    return len(rows) > 1 and bool(slants.mean() < MAX_SQUARE_SLANT)


def under_dim_reflection(
    line: Line, ends: Ends, arc: Arc, grey: np.ndarray, levels: Levels
) -> Line | None:
    """The baseline, if what lies under a drop is lighter than it and darker than the ground."""
    base = np.ptp(line.to_frame(np.array([end.inner[0] for end in ends])).real)
    places = base * np.outer([-1, 1], np.linspace(0.1, 0.3, 10))
    depths = (1 + arc.edge.blur_px) * np.array([2, 3, 4])
    above, below = (
        values_at(grey, line.to_picture(np.add.outer(side * depths, places).ravel())).mean()
        for side in (1j, -1j)
    )
    least = MIN_STEP * (levels.light - levels.dark)
    ground = levels.dark + np.median(arc.edge.ground[arc.rows])
    if not above + 2 * least < below < ground - 2 * least:
        return None
    # One that is dim throughout begins with a step. One that fades does not.
    return steepest_fall(line, places, 2 * arc.edge.blur_px, grey, 0.8 * (above - below)) or line
