"""Find a kept outline's droplet in other frames, by template matching on cells of 4 × 4 px.

A template is a list of probes: cells on the droplet's rim, with their values and gradients. Its
misfit is the sum of squared differences over its energy, which is what that sum would be with no
droplet there. Shifts are complex numbers, x + iy, in cells. Snapping does the fine work afterwards.
"""

import numpy as np

from napari_droptrack.outlines import geometry
from napari_droptrack.segmentation.batch import CELL_LEVEL
from napari_droptrack.segmentation.pyramid import to_level
from napari_droptrack.support.compiling import compiled

RAYS = 32
PROBE_OFFSETS_PX = np.array([-5.0, -1.5, 2.0])  # along each outward normal
Y, X, VALUE, SLOPE_Y, SLOPE_X, ENERGY = range(6)  # the columns of a template
SHAPE = (RAYS * len(PROBE_OFFSETS_PX), 6)

MAX_ENERGY_RATIO = 4  # of a template against the background, over that against its own mean
MAX_MISFIT = 0.5  # with a larger one, the droplet is not there
GOOD_MISFIT = 0.25  # with a smaller one, no wider search is needed
# A comparison ends as soon as its misfit passes this, once it has seen a few probes.
HOPELESS_MISFIT = 0.9
MAX_FIRST_MISFIT_IN_PLACE = 0.5  # of those few; a busy place has many templates to choose from
MIN_PROBES = 4
MIN_PROBES_IN_VIEW = 0.3  # as a share of them all
DESCENT_STEPS = 3
SEARCH_RADII = 2.5  # a lost droplet is sought this far from where it should be
MAX_SEARCH_CELLS = 12
DISTANCE_COST = 0.15  # this is added to the misfit at the end of that reach


def sample(
    cells: np.ndarray,
    batch_index: np.ndarray,
    outlines: np.ndarray,
    background: np.ndarray,
    thresholds: np.ndarray,
) -> np.ndarray:
    """The (n, probes, 6) templates of some outlines, with the most telling probes first.

    `thresholds` has the least change that counts in each of the frames of `cells`.
    """
    step = outlines.shape[1] // RAYS
    along = geometry.normals(outlines)[:, ::step, None] * PROBE_OFFSETS_PX[:, None]
    points = to_level(outlines[:, ::step, None] + along, CELL_LEVEL).reshape(-1, SHAPE[0], 2)
    y, x = np.moveaxis(np.rint(points).astype(int), 2, 0)
    height, width = background.shape
    in_view = (y >= 0) & (y < height) & (x >= 0) & (x < width)

    def values_at(y: np.ndarray, x: np.ndarray) -> np.ndarray:
        return cells[batch_index[:, None], y.clip(0, height - 1), x.clip(0, width - 1)]

    values = values_at(y, x)
    slope_y = (values_at(y + 1, x) - values_at(y - 1, x)) / 2
    slope_x = (values_at(y, x + 1) - values_at(y, x - 1)) / 2
    # What has never moved has no background, or is part of it. Its own mean stands in for that,
    # as it does for a background that is far off, since the lamp or the colour axis has changed.
    threshold = thresholds[batch_index, None]
    from_mean = values - values.mean(axis=1, keepdims=True)
    from_background = values - background[y.clip(0, height - 1), x.clip(0, width - 1)]
    has_moved = (np.abs(from_background) > threshold).any(axis=1, keepdims=True)
    from_background = np.where(np.isnan(from_background), from_mean, from_background)
    is_near = (from_background**2).sum(axis=1) < MAX_ENERGY_RATIO * (from_mean**2).sum(axis=1)
    contrast = np.where(has_moved & is_near[:, None], from_background, from_mean)
    energy = np.where(in_view, contrast**2 + (threshold / 3) ** 2, 0)  # with room for noise

    probes = np.stack(
        [y.clip(0, height - 1), x.clip(0, width - 1), values, slope_y, slope_x, energy],
        axis=-1,
        dtype=np.float32,
    )
    return np.take_along_axis(probes, np.argsort(-energy, axis=1)[..., None], axis=1)


@compiled
def match_in_place(cells: np.ndarray, templates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Compare every template with every frame, near the place where it was taken.

    Returns the misfits and the shifts, both as (frames, templates). A first look at a few probes,
    for all templates at once, rules out nearly all of them.
    """
    width = cells.shape[2]
    first = templates[:, :MIN_PROBES].transpose(2, 1, 0).copy()  # (columns, probes, templates)
    places = (first[Y].astype(np.int64) * width + first[X].astype(np.int64)).astype(np.uint32)
    most_squares = MAX_FIRST_MISFIT_IN_PLACE * first[ENERGY].sum(axis=0)
    misfits = np.full((len(cells), len(templates)), np.inf, np.float32)
    shifts = np.empty(misfits.shape, np.complex64)
    for frame in range(len(cells)):
        image, flat = cells[frame], cells[frame].ravel()
        squares = np.zeros(len(templates), np.float32)
        for probe in range(MIN_PROBES):
            at, values = places[probe], first[VALUE, probe]
            for row in range(len(templates)):
                squares[row] += (values[row] - flat[at[row]]) ** 2
        for row in range(len(templates)):
            if squares[row] <= most_squares[row]:
                misfits[frame, row], shifts[frame, row] = _step(image, templates[row], 0j)
    return misfits, shifts


@compiled
def follow(
    cells: np.ndarray,
    templates: np.ndarray,
    radii: np.ndarray,
    last_shifts: np.ndarray,
    velocities: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Follow each template from frame to frame until it is lost, and update its velocity in place.

    Returns the misfits and the shifts, both as (frames, templates). Mistaking a droplet for an
    identical neighbour does no harm, since the outline is right all the same.
    """
    misfits = np.full((len(cells), len(templates)), np.inf)
    shifts = np.zeros(misfits.shape, np.complex128)
    for row in range(len(templates)):
        template, last = templates[row], last_shifts[row]
        for frame in range(len(cells)):
            image, ahead = cells[frame], last + velocities[row]
            misfit, shift = descend(image, template, ahead)
            if misfit > GOOD_MISFIT:
                nearby = _search(image, template, ahead, SEARCH_RADII * radii[row])
                for start in (last, nearby):
                    other_misfit, other_shift = descend(image, template, start)
                    if other_misfit < misfit:
                        misfit, shift = other_misfit, other_shift
            if misfit > MAX_MISFIT:
                break
            misfits[frame, row], shifts[frame, row] = misfit, shift
            velocities[row], last = shift - last, shift
    return misfits, shifts


@compiled
def descend_all(
    cells: np.ndarray,
    templates: np.ndarray,
    frames: np.ndarray,
    rows: np.ndarray,
    shifts: np.ndarray,
) -> np.ndarray:
    """Improve the shift of each pair of a frame and a template in place, and return the misfits."""
    misfits = np.empty(len(rows))
    for at in range(len(rows)):
        misfits[at], shifts[at] = descend(cells[frames[at]], templates[rows[at]], shifts[at])
    return misfits


@compiled
def descend(image: np.ndarray, template: np.ndarray, shift: complex) -> tuple[float, complex]:
    """The nearby minimum of the misfit, and its shift, by the Lucas-Kanade method."""
    misfit = np.inf
    for _ in range(DESCENT_STEPS):
        misfit, better = _step(image, template, shift)
        has_settled = abs(better - shift) < 0.05
        shift = better
        if has_settled:
            break
    return misfit, shift


@compiled
def _search(image: np.ndarray, template: np.ndarray, centre: complex, reach: float) -> complex:
    """The best shift within `reach` of the centre. Among equal droplets, the nearest wins."""
    best_shift, best_cost = centre, np.inf
    steps = min(int(reach) + 1, MAX_SEARCH_CELLS)
    for dy in range(-steps, steps + 1):
        for dx in range(-steps, steps + 1):
            misfit, shift = _step(image, template, centre + complex(dx, dy))
            cost = misfit + DISTANCE_COST * np.sqrt(dy * dy + dx * dx) / steps
            if cost < best_cost:
                best_shift, best_cost = shift, cost
    return best_shift


@compiled
def _step(image: np.ndarray, template: np.ndarray, shift: complex) -> tuple[float, complex]:
    """One Gauss-Newton step from a shift: the misfit that it promises, and the new shift.

    Most comparisons end after a few probes (sequential similarity detection), with a misfit of inf.
    """
    height, width = image.shape
    dy, dx = int(np.floor(shift.imag)), int(np.floor(shift.real))
    down, across = shift.imag - dy, shift.real - dx
    squares = energy = count = 0.0
    pull_y = pull_x = yy = xx = yx = 0.0  # the normal equations
    for probe in range(len(template)):
        y, x = int(template[probe, Y]) + dy, int(template[probe, X]) + dx
        if not (0 <= y < height and 0 <= x < width and template[probe, ENERGY] > 0):
            continue
        top, left = np.uint64(y), np.uint64(x)
        bottom, right = np.uint64(min(y + 1, height - 1)), np.uint64(min(x + 1, width - 1))
        upper = image[top, left] + across * (image[top, right] - image[top, left])
        lower = image[bottom, left] + across * (image[bottom, right] - image[bottom, left])
        residual = template[probe, VALUE] - upper - down * (lower - upper)
        squares += residual * residual
        energy += template[probe, ENERGY]
        count += 1
        if count >= MIN_PROBES and squares > HOPELESS_MISFIT * energy:
            return np.inf, shift
        slope_y, slope_x = template[probe, SLOPE_Y], template[probe, SLOPE_X]
        pull_y, pull_x = pull_y + slope_y * residual, pull_x + slope_x * residual
        yy, xx, yx = yy + slope_y * slope_y, xx + slope_x * slope_x, yx + slope_y * slope_x
    if count < MIN_PROBES_IN_VIEW * len(template):
        return np.inf, shift
    damping = 0.02 * (yy + xx) + 1e-3 * energy  # a straight rim could slide along itself for ever
    yy, xx = yy + damping, xx + damping
    move = complex(yy * pull_x - yx * pull_y, xx * pull_y - yx * pull_x) / (yy * xx - yx * yx)
    move /= max(abs(move), 1)  # the gradients hold for one cell at most
    gained = move.imag * pull_y + move.real * pull_x
    return (squares - gained) / energy, shift + move
