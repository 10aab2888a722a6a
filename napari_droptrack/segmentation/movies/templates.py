"""Find a known droplet again by its look: the brightness at probes on either side of its rim.

There is a look at each of three levels of the pyramid, from coarse to fine.
"""

import numpy as np

from napari_droptrack.outlines.geometry import normal_at
from napari_droptrack.segmentation.pyramid import Packed, bilinear, level_of
from napari_droptrack.support.compiling import compiled, ranked

STAGES = 3
RAYS = 32
DEPTHS = (-2.4, -1.4, -0.5, 0.5)  # px of a level, outward; any further lies the neighbour
PROBES = RAYS * len(DEPTHS)
STRETCH = 5  # rays, most of which must change: fewer are the touch of a neighbour
COARSEST = 4.0  # px: the least half-width that a droplet keeps at the first stage
REACHES = (0.0, 0.9, 2.5)  # half-widths around the prediction, scanned in turn
SCAN_STEPS = 10  # to either side
IN_VIEW = 0.4  # the share of a look that the picture must still show
CLOSE = 0.25  # misfit that needs no further search
LOST = 0.6  # misfit that is no match at all


@compiled
def _level(packed: Packed, half_width: float, stage: int) -> int:
    coarsest = min(int(np.log2(max(half_width / COARSEST, 1))), len(packed[2]) - 1)
    return max(coarsest - stage, 0)


@compiled
def _probes(outline: np.ndarray, level: int) -> np.ndarray:
    """In the pixels of that level."""
    probes = np.empty((PROBES, 2))
    for ray in range(RAYS):
        point = ray * len(outline) // RAYS
        for axis, outward in enumerate(normal_at(outline, point)):
            for index, depth in enumerate(DEPTHS):
                on_rim = (outline[point, axis] + 0.5) / (1 << level) - 0.5
                probes[ray * len(DEPTHS) + index, axis] = on_rim + depth * outward
    return probes


@compiled
def _read(image: np.ndarray, y: float, x: float) -> float:
    in_view = -0.5 <= y <= image.shape[0] - 0.5 and -0.5 <= x <= image.shape[1] - 0.5
    return bilinear(image, y, x) if in_view else np.nan


@compiled
def looks_of(packed: Packed, outlines: np.ndarray, half_widths: np.ndarray) -> np.ndarray:
    """(n, STAGES, PROBES), and NaN out of view."""
    looks = np.empty((len(outlines), STAGES, PROBES))
    for index in range(len(outlines)):
        for stage in range(STAGES):
            level = _level(packed, half_widths[index], stage)
            image = level_of(packed, level)
            for probe, (y, x) in enumerate(_probes(outlines[index], level)):
                looks[index, stage, probe] = _read(image, y, x)
    return looks


@compiled
def _misfit(
    image: np.ndarray, probes: np.ndarray, look: np.ndarray, at: complex, step: int
) -> float:
    """One less the correlation, on every `step`th probe, with the droplet moved by `at`."""
    count = a = b = aa = bb = ab = 0.0
    for probe in range(0, PROBES, step):
        was = look[probe]
        now = _read(image, probes[probe, 0] + at.imag, probes[probe, 1] + at.real)
        if was == was and now == now:
            count += 1
            a += was
            b += now
            aa += was * was
            bb += now * now
            ab += was * now
    spread = (count * aa - a * a) * (count * bb - b * b)
    if count * step < IN_VIEW * PROBES or not spread > 0:
        return 2.0
    return 1 - (count * ab - a * b) / np.sqrt(spread)


@compiled
def _polished(image: np.ndarray, probes: np.ndarray, look: np.ndarray, at: complex) -> complex:
    """Downhill, by parabolas along each axis."""
    for _ in range(4):
        here = _misfit(image, probes, look, at, 1)
        move = 0j
        for axis in (0.5 + 0j, 0.5j):
            less = _misfit(image, probes, look, at - axis, 1)
            more = _misfit(image, probes, look, at + axis, 1)
            bend = max(less + more - 2 * here, abs(less - more) / 4) + 1e-12
            move += axis * (less - more) / (2 * bend)
        at += move
        if abs(move) < 0.3:
            break
    return at


@compiled
def _scanned(
    image: np.ndarray, probes: np.ndarray, look: np.ndarray, at: complex, reach: float
) -> complex:
    """The best place within `reach`. Among equals, as in a train, the nearest."""
    best, least = at, np.inf
    count = min(int(reach) + 1, SCAN_STEPS)
    for row in range(-count, count + 1):
        for column in range(-count, count + 1):
            away = reach / count * complex(column, row)
            cost = 0.15 * np.sqrt(row * row + column * column) / count
            if cost < least:
                cost += _misfit(image, probes, look, at + away, 3)
                if cost < least:
                    best, least = at + away, cost
    return best


@compiled
def _worst_stretch(image: np.ndarray, probes: np.ndarray, look: np.ndarray, at: complex) -> float:
    """How much the most altered stretch of the rim has changed, as a share of its contrast."""
    both = np.empty((2, PROBES))
    for probe in range(PROBES):
        now = _read(image, probes[probe, 0] + at.imag, probes[probe, 1] + at.real)
        both[0, probe], both[1, probe] = look[probe] + 0 * now, now + 0 * look[probe]
    spreads = np.empty(2)
    for row in range(2):
        mean = np.nanmean(both[row])
        spreads[row] = np.nanstd(both[row])
        for probe in range(PROBES):
            value = (both[row, probe] - mean) / spreads[row]
            both[row, probe] = value if value == value else 0
    worst = np.log(spreads[1] / spreads[0]) ** 2  # a droplet that fades has changed too
    altered = np.empty(RAYS + STRETCH)
    for ray in range(len(altered)):
        residue = contrast = 0.0
        for depth in range(len(DEPTHS)):
            was, now = both[:, ray % RAYS * len(DEPTHS) + depth]
            residue += (was - now) ** 2
            contrast += was**2 + 0.25
        altered[ray] = residue / contrast
    for ray in range(RAYS):
        worst = max(worst, ranked(altered[ray : ray + STRETCH], STRETCH // 2))
    return worst


@compiled
def is_in_place(packed: Packed, outline: np.ndarray, half_width: float, looks: np.ndarray) -> bool:
    level = _level(packed, half_width, STAGES - 1)
    return _misfit(level_of(packed, level), _probes(outline, level), looks[-1], 0j, 1) < 2 * CLOSE


@compiled
def locate(
    packed: Packed,
    outline: np.ndarray,
    half_width: float,
    looks: np.ndarray,
    last: complex,
    step: complex,
) -> tuple[complex, float]:
    """How far the droplet now is from its outline, and how much it has altered: inf if it is lost.

    It was `last` from its outline, and may have gone a `step` further.
    """
    coarsest, finest = _level(packed, half_width, 0), _level(packed, half_width, STAGES - 1)
    rough, rough_probes = level_of(packed, coarsest), _probes(outline, coarsest)
    scale = float(1 << coarsest)
    staying = _misfit(rough, rough_probes, looks[0], last / scale, 1)
    going = _misfit(rough, rough_probes, looks[0], (last + step) / scale, 1)
    best, least, altered = last, LOST, np.inf
    for reach in REACHES:
        at = (last + step if reach or going < staying else last) / scale
        if reach:
            at = _scanned(rough, rough_probes, looks[0], at, reach * half_width / scale)
        elif min(staying, going) > 1.5 * LOST:
            continue
        image, probes, look = rough, rough_probes, looks[0]
        at = _polished(image, probes, look, at)
        for level in range(coarsest - 1, finest - 1, -1):
            image, probes = level_of(packed, level), _probes(outline, level)
            look = looks[coarsest - level]
            at = _polished(image, probes, look, 2 * at)
        misfit = _misfit(image, probes, look, at, 1)
        if misfit < least:
            best, least = at * (1 << finest), misfit
            altered = _worst_stretch(image, probes, look, at)
        if least < CLOSE:
            break
    return best, altered
