"""Tell an attached drop from a free one that touches something, and from a bump of the rig.

Points are complex, x + iy. The less of the rig shows, the more the drop itself must prove.
"""

import numpy as np
from scipy import ndimage

from napari_droptrack.outlines import geometry
from napari_droptrack.physics import attached
from napari_droptrack.segmentation.attached.closing import Attached
from napari_droptrack.segmentation.attached.silhouette import Levels, values_at

MIN_AREA_PX2 = 250.0
MIN_AREA_RATIO = 0.15  # of that of the picture's largest bulge
MAX_BLUR_SIZES = 0.15  # of the square root of its area
MAX_ROUGHNESS_PX = 0.35  # the median distance of its edge from a smoothed one
OPEN_RADII = 1.3  # the ground is light at this distance from the middle, around the drop's far half
MIN_SHARE_OPEN = 0.7
MIN_SHARE_DARK = 0.5
MAX_DARK_AREAS = 1.3  # all that is dark, in areas of a drop on the picture's lower edge
MAX_LEAN = 0.3  # of a drop on a needle: how far its middle lies aside, over how far ahead
MIN_BULGE = 1.15  # its width over the needle's, unless it has the profile of a drop at rest
MIN_CORNER_DEG = 10  # on a mirror that does not show, the contact angle is this far from 90°
MIN_FLATTENING_BOND = 0.04
MAX_ERROR_OF_FLATTENING = 0.15  # relative
MAX_BOND_OF_BASE = 2.5  # the Bond number with half the base as its length


def is_plausible(drop: Attached, other_area: float, grey: np.ndarray, levels: Levels) -> bool:
    """`other_area` is that of the largest other bulge in the picture."""
    edge = np.concatenate(drop.sides)
    if not (drop.area > max(MIN_AREA_PX2, MIN_AREA_RATIO * other_area) and _is_clean(drop, edge)):
        return False
    middle, heights = edge.mean(), drop.rig.foot.to_frame(edge).imag
    around = middle + OPEN_RADII * (edge[heights > heights.max() / 2] - middle)
    if np.mean(values_at(grey, around) > levels.edge) < MIN_SHARE_OPEN:
        return False
    surface = drop.rig.surface
    if surface is None:
        return _hangs(drop, edge, grey, levels)
    if not _is_dark(middle + np.outer(edge[::4] - middle, [0.5, 0.7, 0.9]), grey, levels):
        return False
    if surface.is_unseen:
        return drop.rig.needle is not None or _is_on_mirror(drop)
    is_alone = other_area < MIN_AREA_RATIO * drop.area
    if surface.is_rough:
        return is_alone or drop.rig.needle is not None or _is_flattened(_measured(drop))
    if surface.is_lower_edge:
        dark_area = np.mean(grey[::4, ::4] < levels.edge) * grey.size
        return is_alone and drop.rig.needle is None and dark_area < MAX_DARK_AREAS * drop.area
    return True


def _is_clean(drop: Attached, edge: np.ndarray) -> bool:
    """A liquid's edge is smooth, and the camera is focused on it."""
    roughness = np.median(np.abs(ndimage.gaussian_filter1d(edge, 3) - edge))
    return roughness < MAX_ROUGHNESS_PX and drop.rig.blur_px < MAX_BLUR_SIZES * np.sqrt(drop.area)


def _is_dark(points: np.ndarray, grey: np.ndarray, levels: Levels) -> bool:
    return bool(np.mean(values_at(grey, points.ravel()) < levels.edge) > MIN_SHARE_DARK)


def _measured(drop: Attached) -> dict[str, float]:
    return attached.measure(geometry.to_complex(drop.outline), drop.attachment)


def _hangs(drop: Attached, edge: np.ndarray, grey: np.ndarray, levels: Levels) -> bool:
    """A clear liquid in another is dark only at its rim, but its needle is solid."""
    foot, width = drop.rig.foot, drop.attachment.needle_px
    in_needle = foot.to_picture(width * np.add.outer([-0.2j, -0.4j], np.linspace(-0.4, 0.4, 9)))
    edge = foot.to_frame(edge)
    if not _is_dark(in_needle, grey, levels) or abs(edge.real.mean()) > MAX_LEAN * edge.imag.mean():
        return False
    return np.ptp(edge.real) > MIN_BULGE * width or is_at_rest(drop)


def is_at_rest(drop: Attached) -> bool:
    """Whether it has a Young-Laplace profile, and a rig that is no guess."""
    return drop.rig.is_plain and bool(np.isfinite(_measured(drop)["bond_number"]))


def profile_misfit(drop: Attached) -> float:
    """The RMS residual of a Young-Laplace fit, however poor."""
    fit = attached.Drop(geometry.to_complex(drop.outline), drop.attachment).fit()
    return fit.rms if fit else np.nan


def _is_flattened(measured: dict[str, float]) -> bool:
    """Gravity flattens a sessile drop, and not a free one that touches another."""
    is_clear = measured["capillary_error"] < MAX_ERROR_OF_FLATTENING
    return is_clear and measured["bond_number"] > MIN_FLATTENING_BOND


def _is_on_mirror(drop: Attached) -> bool:
    """A stretched free drop has round ends, which only an unlikely puddle's profile would fit."""
    measured = _measured(drop)
    angle = measured["contact_angle_deg"]
    if angle > 90:
        return angle > 90 + MIN_CORNER_DEG and _is_flattened(measured)
    half_base, height = measured["base_px"] / 2, measured["height_px"]
    apex_radius = (half_base**2 + height**2) / (2 * height)  # as of a spherical cap
    bond_of_base = measured["bond_number"] * (half_base / apex_radius) ** 2
    return angle < 90 - MIN_CORNER_DEG and bond_of_base < MAX_BOND_OF_BASE
