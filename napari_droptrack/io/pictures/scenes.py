"""Tell whether numbered pictures show one scene, as a movie does, or many, as tiles do.

Pictures are compared by the normalised cross-correlation of their detail. Tiles correlate too, by
chance or because they show a lattice, so a match counts only if it beats a rival, as in Lowe's
ratio test. Either of two matches makes a movie:

- A fixed background, an even flow or a drifting stage matches at one shift better than at others.
- Drops that move every way, or grow, match the next picture better than a distant one.

The "rival" is the correlation to beat: that at another shift, or that with a distant picture. A
"mismatch" is 1 minus a correlation. The "gain" is (correlation − rival) / (1 − rival).
"""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import combinations

import numpy as np
from scipy import fft, ndimage

from napari_droptrack.measures.field_of_view import lit_field

PAIRS = 3  # Only this many pairs of consecutive pictures are compared.
WORKING_PIXELS = 160_000  # A larger picture is shrunk to about this many pixels.
MIN_SIDE_PX = 16  # A smaller picture counts as blank.
FINE_SIGMA_PX, COARSE_SIGMA_PX = 1.5, 6.0  # Detail is the difference of these two Gaussians.
NOISE_SIGMAS = 3.0  # Weaker detail is noise.
JPEG_NOISE_LEVELS = 1.5  # In an 8-bit picture, weaker detail may come from compression.
MIN_DETAIL_OVER_NOISE = 2.5  # A picture with no detail this far above the noise is blank.
MAX_SHIFT_SHARE = 0.5  # Tiles that overlap at their rims match beyond this share of a side.
MIN_GAIN = 0.25  # A match removes at least this share of its rival's mismatch.
MIN_CORRELATION_OF_COPY = 0.98  # Pictures this alike show one scene, even if that is a lattice.
MAX_RIVAL_OF_DISTANT = 0.95  # A distant picture's correlation counts as no more than this.
MIN_OVERLAP_ENERGY = 0.25  # An overlap counts as having at least this share of the highest energy.
PEAK_WINDOW_PX = 5  # A peak of the correlation is the highest value in a square of this side.
COVER_LEVEL = 0.1  # Detail covers the pixels where it has this share of its greatest strength.
MAX_COVER_OF_FEW_DROPS = 0.25  # A picture shows few drops if detail covers less than this share.
MAX_RIVAL_OF_FEW_DROPS = 0.6  # A few drops at random places seldom correlate better than this.
MIN_CORRELATION = 0.15  # Two channels of one scene correlate at least this well.
MIN_SHARE_OF_BEST_SHIFT = 0.9  # In a lattice, another shift may beat none by a little.


def show_one_scene(read: Callable[[int], np.ndarray], count: int) -> bool:
    """Whether at least half of a few pairs of consecutive pictures match.

    `read(index)` returns one of the `count` pictures.
    A pair in which a picture is blank has no vote. If no pair has one, the answer is True.
    """
    detail = cache(lambda index: _detail(read(index)))
    # A pair starts in the middle of each of PAIRS equal parts of the sequence.
    starts = sorted({(count - 1) * (2 * pair + 1) // (2 * PAIRS) for pair in range(PAIRS)})
    votes = []
    for start in starts:
        first, second = detail(start), detail(start + 1)
        if not (first.any() and second.any()):
            continue
        matches = _gain_of_best_shift(first, second) > MIN_GAIN
        if not matches:
            # The distant picture is one of those at the other end that are read anyway.
            is_early = start + 1 < count / 2
            distant = starts[-1] + 1 if is_early else starts[0]
            matches = _gain_over_distant(first, second, detail(distant)) > MIN_GAIN
        votes.append(matches)
        if max(votes.count(True), votes.count(False)) > len(starts) / 2:  # The vote is decided.
            break
    return votes.count(True) >= votes.count(False)


def show_same_places(pictures: Sequence[np.ndarray]) -> bool:
    """Whether pictures in unlike light, such as two channels, have their edges in the same places.

    Their gradient magnitudes then correlate best with no shift. At least half of the pairs must
    match. A pair that correlates at no shift at all, as with a blank, has no vote.
    """
    edges = [ndimage.gaussian_gradient_magnitude(_shrunk(one), FINE_SIGMA_PX) for one in pictures]
    edges = [one - ndimage.gaussian_filter(one, COARSE_SIGMA_PX) for one in edges if np.ptp(one)]
    votes = []
    for first, second in combinations(edges, 2):
        correlation = _cross_correlation(first / np.ptp(first), second / np.ptp(second))
        middle = ndimage.maximum_filter(correlation, PEAK_WINDOW_PX).flat[correlation.size // 2]
        if correlation.max() > MIN_CORRELATION:
            votes.append(bool(middle > MIN_SHARE_OF_BEST_SHIFT * correlation.max()))
    return bool(votes) and votes.count(True) >= votes.count(False)


def _detail(picture: np.ndarray) -> np.ndarray:
    """A shrunken, band-passed grey picture, which is 0 where it shows only noise or a stop.

    It is all 0 for a picture of one lone drop, since that may change in any way within a movie.
    """
    grey = _shrunk(picture)
    blank = np.zeros_like(grey)
    if min(grey.shape) < MIN_SIDE_PX:
        return blank
    # Tiles share their field stop. But two parallel dark sides may be the walls of a channel.
    field = lit_field(grey)
    in_view = np.ones(grey.shape, bool)
    if field and not field.is_strip:
        in_view = field.mask(inset_px=3 * COARSE_SIGMA_PX)
    if not in_view.any():
        return blank
    fine = ndimage.gaussian_filter(grey, FINE_SIGMA_PX)
    detail = in_view * (fine - ndimage.gaussian_filter(grey, COARSE_SIGMA_PX))
    # The median size of white noise is 0.675 deviations, and a Gaussian divides it by 2 √π σ.
    noise = np.median(np.abs(grey - fine)[in_view]) / 0.675 / (2 * np.sqrt(np.pi) * FINE_SIGMA_PX)
    floor = max(NOISE_SIGMAS * noise, JPEG_NOISE_LEVELS if picture.dtype == np.uint8 else 0)
    is_strong = np.abs(detail) > MIN_DETAIL_OVER_NOISE * floor
    if not is_strong.any() or (in_view.all() and _is_one_lone_patch(is_strong)):
        return blank
    detail -= np.clip(detail, -floor, floor)  # soft thresholding
    return detail / np.abs(detail).max()


def _is_one_lone_patch(mask: np.ndarray) -> bool:
    """Whether a mask, with its small gaps closed, is one patch that stays clear of the edge."""
    if mask[[0, -1]].any() or mask[:, [0, -1]].any():
        return False
    _, count = ndimage.label(ndimage.maximum_filter(mask, int(COARSE_SIGMA_PX)))
    return count == 1


def _shrunk(picture: np.ndarray) -> np.ndarray:
    """The means of square blocks of a picture, in grey, with gaps (NaN) as 0."""
    step = round(np.sqrt(np.prod(picture.shape[:2]) / WORKING_PIXELS))
    step = max(min(step, min(picture.shape[:2]) // MIN_SIDE_PX), 1)
    height, width = (side // step for side in picture.shape[:2])
    colours = np.atleast_3d(picture)[: height * step, : width * step, :3]
    bands = colours.reshape(height, step, -1).mean(axis=1, dtype=np.float32)
    blocks = bands.reshape(height, width, step, -1).mean(axis=2)
    blocks = np.where(np.isfinite(blocks), blocks, 0)
    # Colours count by their brightness, so that a picture in green alone keeps its contrast.
    weights = np.abs(blocks).mean(axis=(0, 1))
    return blocks @ (weights / (weights.sum() or 1))


def _gain(correlation: float, rival: float) -> float:
    """The share of the rival's mismatch that a correlation removes."""
    if correlation > MIN_CORRELATION_OF_COPY:
        return 1.0
    rival = min(max(rival, 0), MIN_CORRELATION_OF_COPY)
    return (correlation - rival) / (1 - rival)


def _gain_of_best_shift(first: np.ndarray, second: np.ndarray) -> float:
    """The gain of the highest peak of the cross-correlation over a rival peak.

    A channel's walls or a train of drops repeat along one line, and a lattice in every direction.
    So the rival is the highest peak off the line through the two highest.
    """
    correlation = _cross_correlation(first, second)
    is_peak = correlation == ndimage.maximum_filter(correlation, PEAK_WINDOW_PX)
    places = np.argwhere(is_peak)
    heights = _peak_heights(correlation, places)
    order = np.argsort(-heights)
    heights, places = heights[order], places[order]
    if len(heights) < 3:
        return _gain(heights[0], 0)
    offsets = places - places[0]  # (peaks, 2), from the highest peak
    line_y, line_x = offsets[1]
    line_normal = np.array([line_x, -line_y]) / np.hypot(line_y, line_x)
    is_rival = np.abs(offsets @ line_normal) > COARSE_SIGMA_PX
    return _gain(heights[0], heights[is_rival].max(initial=0))


def _peak_heights(correlation: np.ndarray, places: np.ndarray) -> np.ndarray:
    """The heights of these peaks between the pixels, from a parabola along each axis."""
    padded = np.pad(correlation, 1, mode="reflect")
    tops = correlation[*places.T]
    heights = tops.copy()
    in_padded = places + 1
    for step in np.eye(2, dtype=int):
        before, after = padded[*(in_padded - step).T], padded[*(in_padded + step).T]
        curvature = np.maximum(2 * tops - before - after, 1e-9)
        heights += (after - before) ** 2 / (8 * curvature)
    return heights


def _gain_over_distant(first: np.ndarray, second: np.ndarray, distant: np.ndarray) -> float:
    """The gain of two consecutive pictures' correlation over theirs with a distant one.

    It is the strength of the detail that is compared, blurred so that drops may move a little.
    """
    strengths = [
        ndimage.gaussian_filter(np.abs(detail), COARSE_SIGMA_PX).ravel()
        for detail in (first, second, distant)
    ]
    with np.errstate(invalid="ignore", divide="ignore"):
        correlations = np.corrcoef(strengths)
    # A blank picture gives NaN. It counts as alike, so that beating it proves nothing.
    correlations = np.nan_to_num(correlations, nan=1.0)
    consecutive = correlations[0, 1]
    with_distant = correlations[:2, 2].mean()
    rival = min(with_distant, MAX_RIVAL_OF_DISTANT)
    # A few drops that stay in their places are no chance, though a distant picture has them too.
    cover = np.mean(strengths[0] > COVER_LEVEL * strengths[0].max())
    if cover < MAX_COVER_OF_FEW_DROPS:
        rival = min(rival, MAX_RIVAL_OF_FEW_DROPS)
    return float((consecutive - rival) / (1 - rival))


def _cross_correlation(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The normalised cross-correlation of two pictures' overlap, at every shift in reach."""
    reach = (MAX_SHIFT_SHARE * np.array(first.shape)).astype(int)
    fft_shape = [fft.next_fast_len(int(side), real=True) for side in np.add(first.shape, reach)]
    y_shifts, x_shifts = (np.arange(-most, most + 1) for most in reach)
    spectrum = fft.rfft2(first, fft_shape).conj() * fft.rfft2(second, fft_shape)
    products = fft.irfft2(spectrum, fft_shape)[np.ix_(y_shifts, x_shifts)]
    first_energy = _overlap_energy(first, -y_shifts, -x_shifts)
    second_energy = _overlap_energy(second, y_shifts, x_shifts)
    energies = first_energy * second_energy
    # An overlap that holds little of the detail would match by chance.
    energies = np.maximum(energies, MIN_OVERLAP_ENERGY * energies.max())
    return products / np.sqrt(energies)


def _overlap_energy(detail: np.ndarray, y_shifts: np.ndarray, x_shifts: np.ndarray) -> np.ndarray:
    """The energy, or sum of squares, that each shift leaves in view, as (y shifts, x shifts)."""
    by_column = _sums_of_kept_rows(detail.astype(float) ** 2, y_shifts)
    return _sums_of_kept_rows(by_column.T, x_shifts).T


def _sums_of_kept_rows(values: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """Sum the rows for each shift. A shift of n omits the first n rows, and -n the last n."""
    sums_before = np.vstack([np.zeros(values.shape[1]), values.cumsum(axis=0)])
    start = np.maximum(shifts, 0)
    stop = len(values) + np.minimum(shifts, 0)
    return sums_before[stop] - sums_before[start]
