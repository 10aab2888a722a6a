"""Find where an outline has no edge under it, and follow the picture's own edge from there.

Such a stretch is a gap. An isophote is a line of equal brightness. Points are complex, x + iy.
"""

from typing import NamedTuple

import numpy as np

from napari_droptrack.segmentation.pyramid import bilinear
from napari_droptrack.support.compiling import compiled

SLOPE_REACH_PX = 0.8  # a slope is a central difference this far to either side
# These slopes are shares of the upper quartile of those across the outline.
MIN_SLOPE_OF_EDGE = 0.5
MAX_SLOPE_OF_GAP = 0.3  # a gap's weakest point has less
MIN_SLOPE_OF_PATH = 0.3
MAX_WEAK_STEPS = 4  # a path may have less for so many steps in a row

STEP_PX = 0.6
MAX_LENGTH_PERIMETERS = 6
LANDING_PX = 1.0  # a path that comes this near to the outline has come back to it
MAX_LANDINGS = 20  # it may pass by this many of the outline's points that are on edges
_PROFILE_PX = np.linspace(-2.4, 1.2, 10)  # the steepest point is sought this far outside a path


class Lit(NamedTuple):
    """A picture, with the sign that makes its light rise outward across one drop's edge."""

    image: np.ndarray
    sign: float


class Rim(NamedTuple):
    """An evenly spaced outline, and how well the picture supports it."""

    points: np.ndarray
    slopes: np.ndarray  # outward, as shares of the quartile; 1 at the picture's edge
    quartile: float


@compiled
def light_at(lit: Lit, point: complex) -> float:
    return lit.sign * bilinear(lit.image, point.imag, point.real)


@compiled
def is_in_view(lit: Lit, point: complex) -> bool:
    height, width = lit.image.shape
    return 0 < point.imag < height - 1 and 0 < point.real < width - 1


@compiled
def outward_at(points: np.ndarray, index: int) -> complex:
    """The outward unit normal at one point of an outline."""
    along = points[index + 1 - len(points)] - points[index - 1]
    return -1j * along / np.sqrt(along.real**2 + along.imag**2 + 1e-24)


@compiled
def rim_of(points: np.ndarray, lit: Lit) -> Rim:
    slopes = np.empty(len(points))
    for index, point in enumerate(points):
        reach = SLOPE_REACH_PX * outward_at(points, index)
        rise = light_at(lit, point + reach) - light_at(lit, point - reach)
        slopes[index] = rise / (2 * SLOPE_REACH_PX)
    some = np.sort(slopes[::8])
    quartile = max(some[3 * len(some) // 4], 1e-30)
    for index, point in enumerate(points):
        slopes[index] = slopes[index] / quartile if is_in_view(lit, point) else 1
    return Rim(points, slopes, quartile)


@compiled
def gaps_in(rim: Rim) -> list[tuple[int, int]]:
    """The last point before each gap, and its weakest point."""
    gaps = []
    count = len(rim.slopes)
    for start in range(count):
        if rim.slopes[start] < MIN_SLOPE_OF_EDGE:
            continue
        weakest = at = start + 1 - count  # negative indices wrap around the outline
        while rim.slopes[at] < MIN_SLOPE_OF_EDGE:
            weakest = at if rim.slopes[at] < rim.slopes[weakest] else weakest
            at += 1
        if rim.slopes[weakest] < MAX_SLOPE_OF_GAP:
            gaps.append((start, weakest % count))
    return gaps


@compiled
def follow(rim: Rim, start: int, offset_px: float, lit: Lit) -> tuple[np.ndarray, int]:
    """Follow the isophote that lies this far outside a gap's start, by predictor and corrector.

    Returns the path, and the point of the outline at which it lands, counted on from `start`. That
    is 0 if the edge fades, or the path leaves the picture or closes on itself.
    """
    count, spacing = len(rim.points), abs(rim.points[1] - rim.points[0])
    ahead = np.arange(start + 1, start + count)
    landings = ahead[rim.slopes[ahead % count] >= MIN_SLOPE_OF_EDGE][:MAX_LANDINGS]
    point = rim.points[start] + offset_px * outward_at(rim.points, start)
    isophote, _ = _light_and_gradient(lit, point)
    path = [point]
    weak_steps = 0
    for _ in range(int(MAX_LENGTH_PERIMETERS * count * spacing / STEP_PX)):
        light, gradient = _light_and_gradient(lit, point)
        slope = abs(gradient) + 1e-30
        weak_steps = weak_steps + 1 if slope < MIN_SLOPE_OF_PATH * rim.quartile else 0
        is_closed = len(path) > 2 * MAX_WEAK_STEPS and abs(point - path[0]) < STEP_PX
        if weak_steps > MAX_WEAK_STEPS or is_closed or not is_in_view(lit, point):
            break
        correction = min(max((isophote - light) / slope, -STEP_PX), STEP_PX)
        point += gradient / slope * complex(correction, STEP_PX)  # outward, and along the edge
        path.append(point)
        for landing in landings:
            apart = point - rim.points[landing % count]
            is_near = apart.real**2 + apart.imag**2 < (LANDING_PX + offset_px + spacing / 2) ** 2
            # The other side of a thin thread is near too, but faces the other way.
            if (
                is_near
                and (gradient.conjugate() * outward_at(rim.points, landing % count)).real > 0
            ):
                return np.array(path), landing
    return np.array(path), 0


@compiled
def on_steepest_edge(path: np.ndarray, lit: Lit) -> np.ndarray:
    """Move each point of a path to the steepest point across it, and smooth over five points."""
    moved = path.copy()
    for index, point in enumerate(path):
        _, gradient = _light_and_gradient(lit, point)
        slope = abs(gradient) + 1e-30
        total = moment = 1e-30
        for step in _PROFILE_PX:
            rise = light_at(lit, point + (step + 0.5) * gradient / slope)
            rise -= light_at(lit, point + (step - 0.5) * gradient / slope)
            weight = (max(rise, 0) / slope) ** 4  # a soft maximum
            total, moment = total + weight, moment + weight * step
        moved[index] += gradient / slope * moment / total
    smooth = moved.copy()
    for index in range(2, len(path) - 2):
        smooth[index] = moved[index - 2 : index + 3].mean()
    return smooth


@compiled
def _light_and_gradient(lit: Lit, point: complex) -> tuple[float, complex]:
    """The mean light of four points around this one, and its gradient."""
    reach = SLOPE_REACH_PX
    left, right = light_at(lit, point - reach), light_at(lit, point + reach)
    above, below = light_at(lit, point - 1j * reach), light_at(lit, point + 1j * reach)
    return (left + right + above + below) / 4, complex(right - left, below - above) / (2 * reach)
