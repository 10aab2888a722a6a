"""Find the core of a thin-shelled double emulsion, whose two rims the networks see as one.

Rays run inward from the edge of the outer drop, the host. Along a ray, a core shows as a second
dark rim, between the bright shell and its own bright interior. Those points must lie on a circle.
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
RAY_STEP_PX = 0.4
LEAD_STEPS = 5  # a ray begins this many steps early, to sample the brightness outside
RAY_LENGTH = 0.5  # a ray goes this share of the way from its start to the centre
OUTER_RAY_LENGTH = 0.7  # a ray that seeks an outer rim goes this share of the way
MIN_RIM_CONTRAST = 0.4  # a rim must be this deep, as a share of the depth of the host's rim

MIN_RAYS_ON_CORE = 0.6  # this share of the rays must meet the core on one circle
MIN_RAYS_ON_OUTER_RIM = 0.85  # an outer rim that the networks did not see needs this share
SAME_RIM_MISMATCH = 0.2  # a fitted rim replaces the outlines with a smaller `ellipses.mismatch`
SAME_FIT_MISMATCH = 0.03  # two fitted rims with a smaller mismatch are one

_UNIT_CIRCLE = geometry.to_points(np.exp(2j * np.pi * np.arange(geometry.POINTS) / geometry.POINTS))


class _Circle(NamedTuple):
    outline: np.ndarray
    radius: float
    support: float  # the share of all rays whose points lie on it


def add_cores(
    outlines: np.ndarray, traces: Traces, pyramid: Pyramid
) -> tuple[np.ndarray, np.ndarray]:
    """Return the outlines with both rims of each thin shell added, and each one's input row."""
    input_rows = np.arange(len(outlines))
    hosts, outer_rims, cores = _find_thin_shells(outlines, pyramid)
    if not len(hosts):
        return outlines, input_rows
    rim_rows = np.tile(hosts, 2)
    rims = traces[rim_rows]
    rims.batch_index[:] = 0
    rims.outlines = np.concatenate([outer_rims, cores])
    # The networks' outline may lie between two close rims, too far off for one refinement.
    for _ in range(2):
        rims.outlines = refine(rims, [pyramid]).outlines
    # The networks may have outlined either rim, or both. One fitted pair takes their place.
    fitted = ellipses.fit(rims.outlines)
    replaces = ellipses.mismatch(ellipses.fit(outlines), fitted[:, None]) < SAME_RIM_MISMATCH
    kept = ~np.any(replaces, axis=0)
    kept[hosts] = False
    same_fit = ellipses.mismatch(fitted, fitted[:, None]) < SAME_FIT_MISMATCH
    distinct = ~np.triu(same_fit, 1).any(axis=0)
    input_rows = np.append(input_rows[kept], rim_rows[distinct])
    order = np.argsort(input_rows, kind="stable")
    return np.concatenate([outlines[kept], rims.outlines[distinct]])[order], input_rows[order]


def _find_thin_shells(
    outlines: np.ndarray, pyramid: Pyramid
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows of the outlines that belong to thin shells, with their outer rims and cores."""
    coarse = contiguous(outlines[:, :: geometry.POINTS // RAYS])
    centres = contiguous(geometry.centroid(coarse))
    radii = geometry.radius(coarse)
    pairs = {}
    # On a large drop the networks may have traced the inner rim, or between the two.
    large = np.flatnonzero(radii > LARGE_RADIUS_PX)
    for row, on_rim, on_core in _find_two_rims(coarse, centres, large, OUTER_START_RADII, pyramid):
        outer, core = _fit_circle(on_rim), _fit_circle(on_core)
        if outer.support >= MIN_RAYS_ON_OUTER_RIM and _is_core(core, outer.radius):
            pairs[row] = outer.outline, core.outline
    rest = np.setdiff1d(np.arange(len(coarse)), list(pairs)).astype(int)
    for row, _, on_core in _find_two_rims(coarse, centres, rest, 1, pyramid):
        core = _fit_circle(on_core)
        if _is_core(core, radii[row]):
            pairs[row] = outlines[row], core.outline
    rims = np.reshape(list(pairs.values()), (-1, 2, geometry.POINTS, 2)).astype(np.float32)
    outer_rims, cores = rims.swapaxes(0, 1)
    return np.array(list(pairs), int), outer_rims, cores


def _is_core(circle: _Circle, host_radius: float) -> bool:
    return circle.support >= MIN_RAYS_ON_CORE and circle.radius < host_radius - MIN_SHELL_PX


def _find_two_rims(
    outlines: np.ndarray,
    centres: np.ndarray,
    rows: np.ndarray,
    start_radii: float,
    pyramid: Pyramid,
) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """Yield each row where most rays meet two rims, with the points on the outer and the inner."""
    if not len(rows):
        return
    centres = centres[rows]
    starts = centres[:, None] + start_radii * (outlines[rows] - centres[:, None])
    edges = _edges_along_rays(pyramid.levels[0], starts, centres, start_radii > 1)
    met_both = np.isfinite(edges).all(axis=(1, 3))  # (rows, RAYS)
    for index in np.flatnonzero(met_both.mean(axis=1) >= MIN_RAYS_ON_CORE):
        on_rim, on_core = edges[index][:, met_both[index]]
        yield int(rows[index]), on_rim, on_core


def _fit_circle(points: np.ndarray) -> _Circle:
    """Kåsa's algebraic circle fit, made robust by iteratively reweighted least squares."""
    origin = points.mean(axis=0)
    points = points - origin
    design = np.column_stack([2 * points, np.ones(len(points))])
    squares = (points**2).sum(axis=1)
    weights = np.ones(len(points))
    for _ in range(6):
        solution, *_ = np.linalg.lstsq(design * weights[:, None], squares * weights)
        centre, constant = solution[:2], solution[2]
        radius = float(np.sqrt(max(constant + centre @ centre, 0)))
        residuals = np.abs(np.linalg.norm(points - centre, axis=1) - radius)
        weights = 1 / (1 + (residuals / (0.2 + 2 * np.median(residuals))) ** 2)
    tolerance_px = 0.5 + 0.02 * radius
    support = np.count_nonzero(residuals < tolerance_px) / RAYS
    return _Circle(origin + centre + radius * _UNIT_CIRCLE, radius, support)


@compiled
def _edges_along_rays(
    image: np.ndarray, starts: np.ndarray, centres: np.ndarray, from_outside: bool
) -> np.ndarray:
    """Return where each ray enters its two rims, as (n, 2, RAYS, 2), or NaN if it misses one."""
    edges = np.full((len(starts), 2, RAYS, 2), np.nan)
    length = OUTER_RAY_LENGTH if from_outside else RAY_LENGTH
    for row in range(len(starts)):
        missed = 0
        for tried in range(RAYS):
            ray = tried * 7 % RAYS  # a scattered order rules out an ordinary drop after a few rays
            y, x = starts[row, ray]
            to_centre = np.hypot(centres[row, 0] - y, centres[row, 1] - x)
            if to_centre < MIN_HOST_RADIUS_PX or missed > tried / 2 + 3:
                break
            step = max(RAY_STEP_PX, to_centre / 200)
            dy = (centres[row, 0] - y) * step / to_centre
            dx = (centres[row, 1] - x) * step / to_centre
            profile = np.empty(int(length * to_centre / step) + LEAD_STEPS + 1)
            for sample in range(len(profile)):
                steps = sample - LEAD_STEPS
                profile[sample] = bilinear(image, y + steps * dy, x + steps * dx)
            rim_end = len(profile) if from_outside else 4 * LEAD_STEPS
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
    extrema = np.zeros(4, np.int64)  # outside, the host's rim, the shell and the core's rim
    sought = 0
    for sample in range(1, len(profile)):
        direction = -1 if sought % 2 else 1  # peaks and valleys alternate
        onward = (profile[sample] - profile[extrema[sought]]) * direction
        if onward > 0:
            extrema[sought] = sample
        elif onward < -prominence and sought == 3:
            outside, host_rim = int(extrema[0]), int(extrema[1])
            shell, core_rim = int(extrema[2]), int(extrema[3])
            darkest = profile[host_rim]
            if profile[shell] - darkest < MIN_RIM_CONTRAST * (profile[sample:].max() - darkest):
                break  # this is a ripple within one broad rim, and no bright shell
            return _half_way(profile, outside, host_rim), _half_way(profile, shell, core_rim)
        elif onward < -prominence:
            sought += 1
            extrema[sought] = sample
    return np.nan, np.nan


@compiled
def _half_way(profile: np.ndarray, peak: int, valley: int) -> float:
    """The fractional index at which a profile has fallen half-way from a peak to a valley."""
    level = (profile[peak] + profile[valley]) / 2
    sample = peak
    while profile[sample + 1] >= level:
        sample += 1
    return sample + (profile[sample] - level) / (profile[sample] - profile[sample + 1])
