"""Find a known droplet again by template matching, with normalised cross-correlation.

A template is the picture's values at probes: a few points on each of the rays (outward normals)
that cross the droplet's rim. A droplet has a template for each of three stages, which go from a
coarse level of the pyramid to a fine one. The misfit is 1 minus the correlation. A half width is
a droplet's short semi-axis. Outlines are (points, 2) arrays of (y, x), and shifts are complex
numbers, x + iy. The public functions take full-size px, and those given an `image` take its px.
"""

import numpy as np

from napari_droptrack.outlines.geometry import normal_at
from napari_droptrack.segmentation.pyramid import Packed, bilinear, level_of
from napari_droptrack.support.compiling import compiled, nth_smallest

STAGES = 3
MIN_COARSE_HALF_WIDTH_PX = 4.0  # stage 0 uses the coarsest level where a droplet is this large
RAYS = 32
# The probes' offsets along each outward normal, in a level's pixels. More would reach a neighbour.
PROBE_OFFSETS_PX = (-2.4, -1.4, -0.5, 0.5)
PROBES_PER_RAY = len(PROBE_OFFSETS_PX)
PROBES = RAYS * PROBES_PER_RAY
EVERY_PROBE, EVERY_THIRD_PROBE = 1, 3  # the `step` of `_misfit`
MIN_PROBES_IN_VIEW = 0.4  # with a smaller share of its probes in the picture, nothing matches

# The search widens to these distances from the prediction. At 0 it only descends, with no grid.
SEARCH_HALF_WIDTHS = (0.0, 0.9, 2.5)
MAX_GRID_STEPS = 10  # a grid search takes at most this many steps to either side
DISTANCE_COST = 0.15  # a grid search adds this to the misfit of a shift at its full reach
MAX_DESCENT_MOVES = 4
MIN_DESCENT_MOVE_PX = 0.3  # a shorter move ends the descent

GOOD_MISFIT = 0.25  # a match with a smaller misfit ends the search
MAX_MISFIT_IN_PLACE = 0.5  # with a larger misfit where it was, a droplet may have left
MAX_MISFIT = 0.6  # a droplet whose best match has a larger misfit is lost
MAX_MISFIT_TO_DESCEND = 1.5 * MAX_MISFIT  # a worse start is too far off to descend from
WORST_MISFIT = 2.0  # this is a correlation of -1

MIN_PROBE_CONTRAST = 0.25  # this is added to each squared z-score, so that a flat ray counts little
RAYS_PER_ARC = 5  # most rays of an arc must change, since a neighbour's touch changes one or two


@compiled
def sample(packed: Packed, outlines: np.ndarray, half_widths: np.ndarray) -> np.ndarray:
    """The (n, STAGES, PROBES) templates of these droplets, with NaN for probes out of view."""
    templates = np.empty((len(outlines), STAGES, PROBES))
    for index in range(len(outlines)):
        for stage in range(STAGES):
            level = _level_at_stage(packed, half_widths[index], stage)
            image = level_of(packed, level)
            for probe, (y, x) in enumerate(_probe_positions(outlines[index], level)):
                templates[index, stage, probe] = _value_at(image, y, x)
    return templates


@compiled
def is_in_place(
    packed: Packed, outline: np.ndarray, half_width: float, templates: np.ndarray
) -> bool:
    """Whether a droplet's finest template still matches fairly well without any shift."""
    level = _level_at_stage(packed, half_width, STAGES - 1)
    image, probes = level_of(packed, level), _probe_positions(outline, level)
    return _misfit(image, probes, templates[-1], 0j, EVERY_PROBE) < MAX_MISFIT_IN_PLACE


@compiled
def locate(
    packed: Packed,
    outline: np.ndarray,
    half_width: float,
    templates: np.ndarray,
    last_shift: complex,
    velocity: complex,
) -> tuple[complex, float]:
    """A droplet's shift from its outline, and how much its rim has changed: inf if it is lost.

    The search starts from its shift in the frame before, with or without a step at its velocity.
    """
    coarsest = _level_at_stage(packed, half_width, 0)
    finest = _level_at_stage(packed, half_width, STAGES - 1)
    coarse, coarse_probes = level_of(packed, coarsest), _probe_positions(outline, coarsest)
    scale = float(1 << coarsest)  # full-size px in one px of the coarsest level
    at_rest, moving = last_shift / scale, (last_shift + velocity) / scale
    misfit_at_rest = _misfit(coarse, coarse_probes, templates[0], at_rest, EVERY_PROBE)
    misfit_moving = _misfit(coarse, coarse_probes, templates[0], moving, EVERY_PROBE)
    best_shift, best_misfit, rim_change = last_shift, MAX_MISFIT, np.inf
    for reach in SEARCH_HALF_WIDTHS:
        if reach > 0:
            reach_px = reach * half_width / scale
            shift = _grid_search(coarse, coarse_probes, templates[0], moving, reach_px)
        elif min(misfit_at_rest, misfit_moving) > MAX_MISFIT_TO_DESCEND:
            continue
        else:
            shift = moving if misfit_moving < misfit_at_rest else at_rest

        # Descend at each stage in turn. A shift doubles from one level to the next finer one.
        image, probes, template = coarse, coarse_probes, templates[0]
        shift = _descend(image, probes, template, shift)
        for stage in range(1, coarsest - finest + 1):
            level = coarsest - stage
            image, probes = level_of(packed, level), _probe_positions(outline, level)
            template = templates[stage]
            shift = _descend(image, probes, template, 2 * shift)
        misfit = _misfit(image, probes, template, shift, EVERY_PROBE)
        if misfit < best_misfit:
            best_shift, best_misfit = shift * (1 << finest), misfit
            rim_change = _rim_change(image, probes, template, shift)
        if best_misfit < GOOD_MISFIT:
            break
    return best_shift, rim_change


@compiled
def _level_at_stage(packed: Packed, half_width: float, stage: int) -> int:
    """The pyramid level of a droplet's template at one stage."""
    _, _, layout = packed
    top_level = len(layout) - 1
    coarsest = min(int(np.log2(max(half_width / MIN_COARSE_HALF_WIDTH_PX, 1))), top_level)
    return max(coarsest - stage, 0)


@compiled
def _probe_positions(outline: np.ndarray, level: int) -> np.ndarray:
    """The (PROBES, 2) positions of an outline's probes, in the pixels of a level."""
    probes = np.empty((PROBES, 2))
    for ray in range(RAYS):
        point = ray * len(outline) // RAYS
        for axis, outward in enumerate(normal_at(outline, point)):
            for index, offset in enumerate(PROBE_OFFSETS_PX):
                on_rim = (outline[point, axis] + 0.5) / (1 << level) - 0.5
                probes[ray * PROBES_PER_RAY + index, axis] = on_rim + offset * outward
    return probes


@compiled
def _value_at(image: np.ndarray, y: float, x: float) -> float:
    """The interpolated value at a point, or NaN outside the image."""
    in_view = -0.5 <= y <= image.shape[0] - 0.5 and -0.5 <= x <= image.shape[1] - 0.5
    return bilinear(image, y, x) if in_view else np.nan


@compiled
def _misfit(
    image: np.ndarray, probes: np.ndarray, template: np.ndarray, shift: complex, step: int
) -> float:
    """1 minus the normalised cross-correlation at this shift, using every `step`th probe."""
    count = a = b = aa = bb = ab = 0.0  # sums over the template (a) and the image (b)
    for probe in range(0, PROBES, step):
        before = template[probe]
        now = _value_at(image, probes[probe, 0] + shift.imag, probes[probe, 1] + shift.real)
        if not (np.isnan(before) or np.isnan(now)):
            count += 1
            a += before
            b += now
            aa += before * before
            bb += now * now
            ab += before * now
    variances = (count * aa - a * a) * (count * bb - b * b)
    if count * step < MIN_PROBES_IN_VIEW * PROBES or not variances > 0:
        return WORST_MISFIT
    return 1 - (count * ab - a * b) / np.sqrt(variances)


@compiled
def _descend(
    image: np.ndarray, probes: np.ndarray, template: np.ndarray, shift: complex
) -> complex:
    """Move to a nearby minimum of the misfit, by repeated parabolic interpolation in x and y."""
    for _ in range(MAX_DESCENT_MOVES):
        here = _misfit(image, probes, template, shift, EVERY_PROBE)
        move = 0j
        for step in (0.5 + 0j, 0.5j):  # half a pixel in x, and then in y
            behind = _misfit(image, probes, template, shift - step, EVERY_PROBE)
            ahead = _misfit(image, probes, template, shift + step, EVERY_PROBE)
            # The floor on the curvature limits a move to two steps.
            curvature = max(behind + ahead - 2 * here, abs(behind - ahead) / 4) + 1e-12
            move += step * (behind - ahead) / (2 * curvature)
        shift += move
        if abs(move) < MIN_DESCENT_MOVE_PX:
            break
    return shift


@compiled
def _grid_search(
    image: np.ndarray, probes: np.ndarray, template: np.ndarray, centre: complex, reach: float
) -> complex:
    """The best shift within `reach` of the centre.

    Distance has a small cost, so that among equal droplets, as in a train, the nearest wins.
    """
    best_shift, best_cost = centre, np.inf
    steps = min(int(reach) + 1, MAX_GRID_STEPS)
    for row in range(-steps, steps + 1):
        for column in range(-steps, steps + 1):
            offset = reach / steps * complex(column, row)
            cost = DISTANCE_COST * np.sqrt(row * row + column * column) / steps
            if cost < best_cost:  # otherwise not even a perfect match could win
                cost += _misfit(image, probes, template, centre + offset, EVERY_THIRD_PROBE)
                if cost < best_cost:
                    best_shift, best_cost = centre + offset, cost
    return best_shift


@compiled
def _rim_change(
    image: np.ndarray, probes: np.ndarray, template: np.ndarray, shift: complex
) -> float:
    """How much a droplet's rim differs from its template at this shift, from 0 upward.

    It is the change in the pattern of the most changed arc, or in the whole rim's contrast if that
    is larger: a droplet that fades has changed too.
    """
    before, now = np.full(PROBES, np.nan), np.full(PROBES, np.nan)
    for probe in range(PROBES):
        value = _value_at(image, probes[probe, 0] + shift.imag, probes[probe, 1] + shift.real)
        if not (np.isnan(template[probe]) or np.isnan(value)):
            before[probe], now[probe] = template[probe], value
    z_before, deviation_before = _z_scores(before)
    z_now, deviation_now = _z_scores(now)
    worst = np.log(deviation_now / deviation_before) ** 2

    per_ray = np.empty(RAYS + RAYS_PER_ARC)  # it wraps around, for the arcs that span the start
    for ray in range(len(per_ray)):
        first_probe = (ray % RAYS) * PROBES_PER_RAY
        residual = contrast = 0.0
        for probe in range(first_probe, first_probe + PROBES_PER_RAY):
            residual += (z_before[probe] - z_now[probe]) ** 2
            contrast += z_before[probe] ** 2 + MIN_PROBE_CONTRAST
        per_ray[ray] = residual / contrast
    for ray in range(RAYS):
        median = nth_smallest(per_ray[ray : ray + RAYS_PER_ARC], RAYS_PER_ARC // 2)
        worst = max(worst, median)
    return worst


@compiled
def _z_scores(values: np.ndarray) -> tuple[np.ndarray, float]:
    """The values' z-scores, with 0 in place of NaN, and their standard deviation."""
    mean, deviation = np.nanmean(values), np.nanstd(values)
    z_scores = np.empty(len(values))
    for index in range(len(values)):
        z_score = (values[index] - mean) / deviation
        z_scores[index] = 0 if np.isnan(z_score) else z_score
    return z_scores, float(deviation)
