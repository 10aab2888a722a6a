"""Find the core of a thin-shelled double emulsion, whose two rims the networks see as one.

Rays run inward from the edge of the outer drop, the host. Along a ray, a core shows as a second
dark rim, between the bright shell and its own bright interior. Those points must lie on a circle.
Outlines are (n, points, 2) arrays of (y, x) in px. A profile is the brightness along one ray.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from napari_droptrack.outlines import ellipses, geometry
from napari_droptrack.segmentation.networks.tracing import Traces
from napari_droptrack.segmentation.pyramid import Pyramid, bilinear
from napari_droptrack.segmentation.stills.refinement import refine
from napari_droptrack.support.compiling import compiled, contiguous

MIN_HOST_RADIUS_PX = 12.0
MIN_SHELL_PX = 1.5
LARGE_RADIUS_PX = 24.0  # a larger outline may be the core, so an outer rim is sought around it
OUTER_START_RADII = 1.55  # the rays that seek an outer rim start this far from the centre

RAYS = 40
# Rays are tried this many apart, which soon rules out an ordinary drop. It is coprime with RAYS.
RAY_STRIDE = 7
RAY_STEP_PX = 0.4
MAX_STEPS_TO_CENTRE = 200  # on a large drop, the steps lengthen to keep to this number
LEAD_STEPS = 5  # a ray begins this many steps early, to sample the brightness outside
HOST_RIM_STEPS = 15  # on a ray that starts at the outline, the host's rim is within this many steps
RAY_LENGTH = 0.5  # a ray goes this share of the way from its start to the centre
OUTER_RAY_LENGTH = 0.7  # a ray that seeks an outer rim goes this share of the way
MIN_RIM_CONTRAST = 0.4  # a rim must be this deep, as a share of the depth of the host's rim

MIN_RAYS_ON_CORE = 0.6  # this share of the rays must meet the core on one circle
MIN_RAYS_ON_OUTER_RIM = 0.85  # an outer rim that the networks did not see needs this share
SAME_RIM_MISMATCH = 0.2  # a fitted rim replaces the outlines with a smaller `ellipses.mismatch`
SAME_FIT_MISMATCH = 0.03  # two fitted rims with a smaller mismatch are one

CIRCLE_FIT_ROUNDS = 6
# A point lies on a circle if it is within the sum of these two distances.
ON_CIRCLE_PX = 0.5
ON_CIRCLE_RADII = 0.02

_UNIT_CIRCLE = geometry.to_points(np.exp(2j * np.pi * np.arange(geometry.POINTS) / geometry.POINTS))


class _Circle(NamedTuple):
    outline: np.ndarray
    radius: float
    support: float  # the share of all rays whose points lie on it


def add_cores(
    outlines: np.ndarray, traces: Traces, pyramid: Pyramid
) -> tuple[np.ndarray, np.ndarray]:
    """Replace the outline of each thin shell by two: its outer rim and its core.

    `traces` has a row for each outline. Returns the outlines, and the input row that each is from.
    """
    input_rows = np.arange(len(outlines))
    hosts, outer_rims, cores = _find_thin_shells(outlines, pyramid)
    if not len(hosts):
        return outlines, input_rows

    # Refinement takes traces, so each rim gets a copy of its host's.
    rim_rows = np.concatenate([hosts, hosts])
    rims = traces[rim_rows]
    rims.outlines = np.concatenate([outer_rims, cores])
    # The networks' outline may lie between two close rims, too far off for one refinement.
    for _ in range(2):
        rims.outlines = refine(rims, pyramid)

    # The networks may have outlined either rim, or both. One fitted pair takes their place.
    fitted = ellipses.fit(rims.outlines)
    replaces = ellipses.mismatch(ellipses.fit(outlines), fitted[:, None]) < SAME_RIM_MISMATCH
    kept = ~np.any(replaces, axis=0)
    kept[hosts] = False
    same_fit = ellipses.mismatch(fitted, fitted[:, None]) < SAME_FIT_MISMATCH
    repeats_earlier_rim = np.triu(same_fit, 1).any(axis=0)
    distinct = ~repeats_earlier_rim

    outlines = np.concatenate([outlines[kept], rims.outlines[distinct]])
    input_rows = np.append(input_rows[kept], rim_rows[distinct])
    order = np.argsort(input_rows, kind="stable")
    return outlines[order], input_rows[order]


def are_thin_shells(outlines: np.ndarray, pyramid: Pyramid) -> np.ndarray:
    """Whether `add_cores` would replace each outline by two."""
    hosts, _, _ = _find_thin_shells(outlines, pyramid)
    return np.isin(np.arange(len(outlines)), hosts)


def _find_thin_shells(
    outlines: np.ndarray, pyramid: Pyramid
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows of the outlines that belong to thin shells, with their outer rims and cores."""
    coarse = contiguous(outlines[:, :: geometry.POINTS // RAYS])
    centres = contiguous(geometry.centroid(coarse))
    radii = geometry.radius(coarse)
    pairs = {}  # {row: (outer rim, core)}
    # On a large drop the networks may have traced the inner rim, or between the two.
    large = np.flatnonzero(radii > LARGE_RADIUS_PX)
    for row, on_rim, on_core in _find_two_rims(coarse, centres, large, pyramid, from_outside=True):
        outer, core = _fit_circle(on_rim), _fit_circle(on_core)
        if outer.support >= MIN_RAYS_ON_OUTER_RIM and _is_core(core, outer.radius):
            pairs[row] = outer.outline, core.outline
    rest = np.setdiff1d(np.arange(len(coarse)), list(pairs)).astype(int)
    for row, _, on_core in _find_two_rims(coarse, centres, rest, pyramid, from_outside=False):
        core = _fit_circle(on_core)
        if _is_core(core, radii[row]):
            pairs[row] = outlines[row], core.outline
    rims = np.reshape(list(pairs.values()), (-1, 2, geometry.POINTS, 2)).astype(np.float32)
    outer_rims, cores = rims[:, 0], rims[:, 1]
    return np.array(list(pairs), int), outer_rims, cores


def _is_core(circle: _Circle, host_radius: float) -> bool:
    return circle.support >= MIN_RAYS_ON_CORE and circle.radius < host_radius - MIN_SHELL_PX


def _find_two_rims(
    outlines: np.ndarray,
    centres: np.ndarray,
    rows: np.ndarray,
    pyramid: Pyramid,
    from_outside: bool,
) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """Yield each row where most rays meet two rims, with the points on the outer and the inner.

    The rays start at the outline, or well outside it if `from_outside`.
    """
    if not len(rows):
        return
    centres = centres[rows]
    start_radii = OUTER_START_RADII if from_outside else 1
    starts = centres[:, None] + start_radii * (outlines[rows] - centres[:, None])
    edges = _edges_along_rays(pyramid.levels[0], starts, centres, from_outside)
    met_both = np.isfinite(edges).all(axis=(1, 3))  # (rows, RAYS)
    for index in np.flatnonzero(met_both.mean(axis=1) >= MIN_RAYS_ON_CORE):
        on_rim, on_core = edges[index][:, met_both[index]]
        yield int(rows[index]), on_rim, on_core


def _fit_circle(points: np.ndarray) -> _Circle:
    """Kåsa's algebraic circle fit, made robust by iteratively reweighted least squares."""
    origin = points.mean(axis=0)
    points = points - origin
    # A circle is |p|² = 2 p·centre + constant, where the constant is radius² - |centre|².
    design = np.column_stack([2 * points, np.ones(len(points))])
    squares = (points**2).sum(axis=1)
    weights = np.ones(len(points))
    for _ in range(CIRCLE_FIT_ROUNDS):
        solution, *_ = np.linalg.lstsq(design * weights[:, None], squares * weights)
        centre, constant = solution[:2], solution[2]
        radius = float(np.sqrt(max(constant + centre @ centre, 0)))
        residuals = np.abs(np.linalg.norm(points - centre, axis=1) - radius)
        outlier_px = 0.2 + 2 * np.median(residuals)  # a point this far off gets half the weight
        weights = 1 / (1 + (residuals / outlier_px) ** 2)
    tolerance_px = ON_CIRCLE_PX + ON_CIRCLE_RADII * radius
    support = np.count_nonzero(residuals < tolerance_px) / RAYS
    return _Circle(origin + centre + radius * _UNIT_CIRCLE, radius, support)


@compiled
def _edges_along_rays(
    image: np.ndarray, starts: np.ndarray, centres: np.ndarray, from_outside: bool
) -> np.ndarray:
    """Find where rays enter two dark rims, going from (n, RAYS, 2) starts to (n, 2) centres.

    The result's axes are the drop, the rim (outer, inner), the ray and (y, x). It is NaN for a ray
    that misses either rim, or that was not tried.
    """
    edges = np.full((len(starts), 2, RAYS, 2), np.nan)
    length = OUTER_RAY_LENGTH if from_outside else RAY_LENGTH
    for row in range(len(starts)):
        missed = 0
        for tried in range(RAYS):
            ray = (tried * RAY_STRIDE) % RAYS
            y, x = starts[row, ray]
            to_centre = np.hypot(centres[row, 0] - y, centres[row, 1] - x)
            most_rays_miss = missed > tried / 2 + 3
            if to_centre < MIN_HOST_RADIUS_PX or most_rays_miss:
                break
            step = max(RAY_STEP_PX, to_centre / MAX_STEPS_TO_CENTRE)
            dy = (centres[row, 0] - y) * step / to_centre
            dx = (centres[row, 1] - x) * step / to_centre
            profile = np.empty(int(length * to_centre / step) + LEAD_STEPS + 1)
            for sample in range(len(profile)):
                steps = sample - LEAD_STEPS
                profile[sample] = bilinear(image, y + steps * dy, x + steps * dx)
            rim_end = len(profile) if from_outside else LEAD_STEPS + HOST_RIM_STEPS
            rim_depth = profile[:LEAD_STEPS].max() - profile[LEAD_STEPS:rim_end].min()
            falls = _first_two_falls(profile, MIN_RIM_CONTRAST * rim_depth)
            for rim, fall in enumerate(falls):
                edges[row, rim, ray, 0] = y + (fall - LEAD_STEPS) * dy
                edges[row, rim, ray, 1] = x + (fall - LEAD_STEPS) * dx
            missed += np.isnan(falls[-1])
    return edges


@compiled
def _first_two_falls(profile: np.ndarray, prominence: float) -> tuple[float, float]:
    """Where a profile is half-way down into each of its first two valleys, or NaN without two.

    A peak or a valley counts once the profile has turned back from it by the `prominence`.
    """
    if not prominence > 0:
        return np.nan, np.nan
    outside, turn = _next_extremum(profile, 0, prominence, is_peak=True)
    host_rim, turn = _next_extremum(profile, turn, prominence, is_peak=False)
    shell, turn = _next_extremum(profile, turn, prominence, is_peak=True)
    core_rim, turn = _next_extremum(profile, turn, prominence, is_peak=False)
    if turn == len(profile):
        return np.nan, np.nan
    darkest, interior = profile[host_rim], profile[turn:].max()
    if profile[shell] - darkest < MIN_RIM_CONTRAST * (interior - darkest):
        return np.nan, np.nan  # this is a ripple within one broad rim, and no bright shell
    return _half_way(profile, outside, host_rim), _half_way(profile, shell, core_rim)


@compiled
def _next_extremum(
    profile: np.ndarray, start: int, prominence: float, is_peak: bool
) -> tuple[int, int]:
    """The index of the next peak or valley, and the index where the profile has turned back.

    The second is the profile's length if it never turns back by the `prominence`.
    """
    extremum = start
    for sample in range(start + 1, len(profile)):
        rise = profile[sample] - profile[extremum]
        onward = rise if is_peak else -rise
        if onward > 0:
            extremum = sample
        elif onward < -prominence:
            return extremum, sample
    return extremum, len(profile)


@compiled
def _half_way(profile: np.ndarray, peak: int, valley: int) -> float:
    """The fractional index at which a profile has fallen half-way from a peak to a valley."""
    level = (profile[peak] + profile[valley]) / 2
    sample = peak
    while profile[sample + 1] >= level:
        sample += 1
    return sample + (profile[sample] - level) / (profile[sample] - profile[sample + 1])
