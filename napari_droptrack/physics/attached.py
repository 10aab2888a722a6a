"""Measure a drop on a needle or a surface, from its outline. Points are complex, x + iy, in px."""

from typing import NamedTuple

import numpy as np

from napari_droptrack.measures.droplets import revolved
from napari_droptrack.outlines.lines import Line
from napari_droptrack.physics.contact import profile_contact
from napari_droptrack.physics.young_laplace import Fit, fit_profile
from napari_droptrack.support.compiling import contiguous

GRAVITY = 9.80665  # m/s²
# A needle blurs the edge and may be wet, so the fit begins at the sum of these two from it.
NEEDLE_CLEARANCE_PX = 2.0
NEEDLE_CLEARANCE_HEIGHTS = 0.03
# Standard errors that no residual shows: of the whole edge's place, and of the camera's aspect.
EDGE_ERROR_PX = 0.15
ASPECT_ERROR = 3e-4
ANGLE_ERROR_DEG = 0.3  # and of an angle, which is always extrapolated over its last few px
# A drop is too round for a tension below this Worthington number, or above this relative error.
MIN_WORTHINGTON = 0.08
MAX_TENSION_ERROR = 0.05
# A drop is at rest and axisymmetric if its profile fits within the sum of these two,
MAX_MISFIT_PX = 0.3
MAX_MISFIT_SIZES = 0.002
# and if the local fits show no other difference between its sides, within the larger of these.
SYMMETRY_DEG = 5.0
SYMMETRY_SIGMAS = 3.0

SESSILE_COLUMNS = [
    *("contact_angle_deg", "contact_angle_left_deg", "contact_angle_right_deg"),
    *("contact_angle_error", "base_px"),
]
_PROFILE_COLUMNS = [
    *("bond_number", "worthington_number", "capillary_length_px"),
    *("capillary_error", "profile_rms_px"),
]

_NOWHERE = complex(np.nan, np.nan)
_INWARD = np.array([1, -1])  # along the foot, at its first end and at its last


class Attachment(NamedTuple):
    """Where a drop's outline is closed. The outline runs from each `first` to its `last`."""

    # The ends of the needle's mouth, and its outer width.
    mouth_first: complex = _NOWHERE
    mouth_last: complex = _NOWHERE
    needle_px: float = np.nan
    # The contact points on a surface, and the edge's direction away from each, by a local fit.
    base_first: complex = _NOWHERE
    base_last: complex = _NOWHERE
    rise_first: complex = _NOWHERE
    rise_last: complex = _NOWHERE
    rise_error: float = np.nan  # the standard error of either direction, in radians
    baseline_error: float = np.nan  # and that of the baseline's height, in px
    clearance: float = np.nan  # below this height the outline is extrapolated, and not seen

    @property
    def mouth(self) -> tuple[complex, complex]:
        return self.mouth_first, self.mouth_last

    @property
    def base(self) -> tuple[complex, complex]:
        return self.base_first, self.base_last

    @property
    def is_on_surface(self) -> bool:
        return bool(np.isfinite(self.base_first))

    @property
    def is_on_needle(self) -> bool:
        return bool(np.isfinite(self.mouth_first))


class Drop:
    """An attached drop in the frame of its foot, which is the real axis with the drop above it."""

    def __init__(self, outline: np.ndarray, attachment: Attachment) -> None:
        self.attachment = attachment
        first, last = attachment.base if attachment.is_on_surface else attachment.mouth
        self.foot, self.width = Line.through(first, last), abs(last - first)
        self.outline = self.foot.to_frame(outline)
        self.height = self.outline.imag.max()

    @property
    def free_edge(self) -> np.ndarray:
        """The points that are clear of the foot, in order."""
        clearance = self.attachment.clearance
        if not self.attachment.is_on_surface:
            clearance = NEEDLE_CLEARANCE_PX + NEEDLE_CLEARANCE_HEIGHTS * self.height
        points = np.roll(self.outline, -np.abs(self.outline).argmin())
        return points[points.imag > clearance]

    def fit(self) -> Fit | None:
        """The Young-Laplace profile. A drop that a needle feeds has no apex, and so gets none."""
        if self.attachment.is_on_surface and self.attachment.is_on_needle:
            return None
        edge = self.free_edge
        middle = edge.real @ edge.imag / edge.imag.sum()  # this follows a leaning drop
        length = 0.55 * (np.abs(np.diff(self.outline)).sum() - self.width) + 3
        return fit_profile(edge, complex(middle, self.height), -1j, length)

    def is_fitted_by(self, fit: Fit) -> bool:
        return fit.rms < MAX_MISFIT_PX + MAX_MISFIT_SIZES * max(self.height, self.width)


def measure(outline: np.ndarray, attachment: Attachment) -> dict[str, float]:
    """The columns of one attached drop. Those of the profile are NaN where that does not fit."""
    drop = Drop(outline, attachment)
    along, across = contiguous(drop.outline.imag[None]), contiguous(drop.outline.real[None])
    (volume,), (surface,) = revolved(along, across)
    feet = np.abs(np.diff([attachment.mouth, attachment.base]))
    columns = dict.fromkeys([*SESSILE_COLUMNS, *_PROFILE_COLUMNS], np.nan) | {
        "volume_px3": volume,
        "surface_px2": surface - np.pi / 4 * np.nansum(feet**2),  # a wetted solid is no interface
        "height_px": drop.height,
    }
    fit = drop.fit()
    if fit is not None:
        holds = drop.is_fitted_by(fit)
        # A hanging drop should fit, so its residuals are worth a look even if it does not.
        if holds or not attachment.is_on_surface:
            columns["profile_rms_px"] = fit.rms
        fit = fit if holds else None
    if attachment.is_on_surface:
        angles, fit = _contact_angles(drop, fit)
        columns |= angles | {"base_px": drop.width}
    return columns if fit is None else columns | _of_profile(fit, volume, drop)


def _of_profile(fit: Fit, volume: float, drop: Drop) -> dict[str, float]:
    capillary = abs(fit.profile.capillary)
    aspect_error = max(ASPECT_ERROR, fit.stretch)
    errors = [fit.error, EDGE_ERROR_PX * fit.change_per_px, aspect_error * fit.change_per_stretch]
    error = float(np.linalg.norm(errors)) / capillary
    # This is the drop's weight over the most that could hang there. It is NaN on a surface.
    worthington = capillary * volume / (np.pi * drop.attachment.needle_px)
    is_too_round = error > MAX_TENSION_ERROR or worthington < MIN_WORTHINGTON
    return {
        "bond_number": fit.profile.bond_number,
        "worthington_number": worthington,
        "capillary_length_px": np.nan if is_too_round else capillary**-0.5,
        "capillary_error": error,
    }


def _contact_angles(drop: Drop, fit: Fit | None) -> tuple[dict[str, float], Fit | None]:
    """The angles through the drop, and the fit if they are its own and not the local fits'."""
    attachment = drop.attachment
    angles = _angles_deg(np.array([attachment.rise_first, attachment.rise_last]) / drop.foot.along)
    error = np.degrees(attachment.rise_error)
    if fit is not None:
        sides = sorted(zip(*fit.profile.sides(), strict=True), key=lambda side: side[0][1].real)
        by_profile = _angles_deg(np.array([profile_contact(*side) for side in sides]))
        if np.ptp(by_profile - angles) < max(SYMMETRY_DEG, SYMMETRY_SIGMAS * np.sqrt(2) * error):
            angles, error = by_profile, error / 2  # it rests on both sides, and on all of each
        else:
            fit = None
    # An edge that lies off by dz changes the angle by dz / (R sin θ), and that is half the base.
    offset = np.hypot(attachment.baseline_error, EDGE_ERROR_PX)
    errors = [error, np.degrees(offset / (drop.width / 2)), ANGLE_ERROR_DEG]
    left, right = angles if drop.foot.along.real > 0 else angles[::-1]  # as the picture shows them
    columns = {
        "contact_angle_deg": angles.mean(),
        "contact_angle_left_deg": left,
        "contact_angle_right_deg": right,
        "contact_angle_error": float(np.linalg.norm(errors)),
    }
    return columns, fit


def _angles_deg(rises: np.ndarray) -> np.ndarray:
    return np.degrees(np.arctan2(rises.imag, _INWARD * rises.real))


def tension(capillary_length: np.ndarray, density_difference: float) -> np.ndarray:
    """In SI units."""
    return density_difference * GRAVITY * capillary_length**2
