"""The figures of attached drops and of shapes that relax or swing, where they apply."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import special

from napari_droptrack.measures.population import NORMAL_95
from napari_droptrack.physics import attached, deformation, wetting
from napari_droptrack.results.figures import Figure, Section, counted
from napari_droptrack.results.pictures.census import PictureCensus
from napari_droptrack.results.pictures.measuring import liquids
from napari_droptrack.results.pictures.measuring.attached import (
    NEEDLE,
    SURFACE,
    bases,
    counted_rows,
)
from napari_droptrack.results.pictures.settings import AnalysisSettings
from napari_droptrack.results.pictures.source import liquids_in

PHYSICS = Section(("physics",))
MIN_SHARE_WITH_COURSE = 0.5  # of the drops. Fewer are only in the tracks, unless liquids are given

_PROFILE_BASIS = (
    "a Young-Laplace fit, for a drop that is axisymmetric and at rest. It takes the pixel size and "
    "the density difference as exact, and an error of 1% in the pixel size is one of 2% here"
)
_RELAXATION_BASIS = (
    "Taylor's theory of relaxation, for a slow flow, no surfactant, walls over a diameter away, "
    f"and a deformation that falls from {deformation.MAX_DEFORMATION} or less to under "
    f"{deformation.MAX_RESTING_DEFORMATION}"
)
_OSCILLATION_BASIS = (
    f"Lamb's formula for a free drop, whose deformation swings by under {deformation.MAX_SWING} "
    f"and takes over {deformation.MIN_RADIANS_PER_DECAY / (2 * np.pi):.1f} periods to decay to 1/e"
)
_ANGLE_BASIS = "through the drop, by {}"
_MOVING_BASIS = "the median where a contact point moves {}ward, which depends on how fast it does"
_ANGLES = {
    "contact_angle_deg": "Contact angle",
    "contact_angle_left_deg": "  on the left",
    "contact_angle_right_deg": "  on the right",
}
_NUMBERS = {
    "bond_number": ("Bond number", "Δρ g R² / γ, with the radius at the apex"),
    "worthington_number": ("Worthington number", "its weight over the most that could hang there"),
}
_EXTENTS = {"base_px": "Base", "height_px": "Height"}


def physics_figures(census: PictureCensus, settings: AnalysisSettings) -> Iterator[Figure]:
    if census.tracking is not None:
        tracks = census.tracking.tracks
        depth_px, _ = census.findings.source.cross_section(settings)
        drops = tracks.assign(drop=tracks.track)[tracks.counted]
        has_course = drops.decay_frames.notna() | drops.period_frames.notna()
        if has_course.mean() >= MIN_SHARE_WITH_COURSE or any(liquids_in(settings)):
            yield from _of_courses(drops, depth_px)
    # These come last, so that a profile's tension replaces the rougher one of a relaxation.
    rows = counted_rows(census.sightings)
    if len(rows):
        for kind, name in ((NEEDLE, "drops_on_needles"), (SURFACE, "drops_on_surfaces")):
            yield counted(
                name,
                (census.objects.counted & (census.objects.attached == kind)).sum(),
                section=PHYSICS,
            )
        if len(sessile := rows[rows.attached == SURFACE]):
            yield from _of_angles(sessile)
            yield from _of_motion(sessile, census.findings.source.calibrated(settings).to_square)
        yield from _of_profiles(rows, census, settings)
        for name, label in _EXTENTS.items():
            yield from _mean(rows, name, label, NORMAL_95 * 2 * attached.EDGE_ERROR_PX)


def _mean(
    rows: pd.DataFrame,
    name: str,
    label: str,
    margins: pd.Series | np.ndarray | float,
    basis: str = "",
) -> Iterator[Figure]:
    """The mean over drops of each one's mean, unless the column has no value.

    `margins` is each row's own 95% margin, or its (down, up) pair. That is mostly an error of the
    method, so it does not shrink in a mean. The scatter between drops adds to it in quadrature.
    """
    if name not in rows or rows[name].isna().all():
        return
    is_known = rows[name].notna().to_numpy()
    means = rows[name][is_known].groupby(rows["drop"]).mean()
    own = np.broadcast_to(np.asarray(margins).T, (2, len(rows)))[:, is_known].mean(axis=1)
    scatter = special.stdtrit(len(means) - 1, 0.975) * means.sem() if len(means) > 1 else 0
    interval = means.mean() + np.hypot(own, scatter) * [-1, 1]
    yield Figure(name, float(means.mean()), label, PHYSICS, interval.clip(0), basis)


def _with_ends(
    rows: pd.DataFrame, names: list[str], label: str, basis: str = ""
) -> Iterator[Figure]:
    """As `_mean`, for a column that has the ends of its intervals in two more."""
    values = rows.reindex(columns=names).to_numpy()
    return _mean(rows, names[0], label, np.abs(values[:, 1:] - values[:, :1]), basis)


def _of_profiles(
    rows: pd.DataFrame, census: PictureCensus, settings: AnalysisSettings
) -> Iterator[Figure]:
    # A sessile drop says far less of the tension than a hanging one.
    hanging = rows[rows.attached == NEEDLE]
    rows = hanging if hanging.capillary_length_px.notna().any() else rows
    for figure in _with_ends(rows, liquids.TENSIONS, "Tension", _PROFILE_BASIS):
        needle_px = census.findings.source.needle_px
        if needle_px and settings.needle_width and not settings.pixel_size:
            error = 2 * 2 * attached.EDGE_ERROR_PX / needle_px  # of two edges, and squared
            figure = figure.widened(NORMAL_95 * error * figure.value * np.array([-1, 1]))
        yield figure
    margins = NORMAL_95 * rows.capillary_error
    for name, (label, basis) in _NUMBERS.items():
        yield from _mean(rows, name, label, margins * rows[name], basis)
    if (misfits := rows.profile_rms_px[rows.bond_number.notna()]).size:
        yield Figure("profile_rms_px", float(misfits.mean()), "Residual of the fit", PHYSICS)


def _of_angles(rows: pd.DataFrame) -> Iterator[Figure]:
    by_profile = rows.bond_number.notna()
    methods = ["a Young-Laplace fit where it is symmetric"] if by_profile.any() else []
    methods += [] if by_profile.all() else ["a local fit at each contact point"]
    basis = _ANGLE_BASIS.format(", and else by ".join(methods))
    for name, label in _ANGLES.items():
        yield from _mean(rows, name, label, NORMAL_95 * rows.contact_angle_error, basis)


def _of_motion(rows: pd.DataFrame, to_square: np.ndarray) -> Iterator[Figure]:
    """The advancing and receding angles, and the sliding speed."""
    if "clock" not in rows:
        return
    moving, speeds = [], []
    for _, track in rows.groupby("drop"):
        ends = bases(track) * to_square
        along = (ends[:, 1] - ends[:, 0]).sum(axis=0)
        places = ends @ along / np.linalg.norm(along)
        moving.append(wetting.moving_angles(places, track[list(_ANGLES)[1:]].to_numpy()))
        speeds.append(wetting.sliding_speed(places, track.clock.to_numpy()))
    margin = NORMAL_95 * rows.contact_angle_error.mean()
    figures = []
    for word, way, angles in zip(
        ("advancing", "receding"), ("out", "in"), zip(*moving, strict=True), strict=True
    ):
        if (pooled := np.concatenate(angles)).size:
            # The angle drifts as the drop moves, so its quartiles say more than a standard error.
            value, *quartiles = np.quantile(pooled, [0.5, 0.25, 0.75]).tolist()
            label, basis = f"{word.capitalize()} angle", _MOVING_BASIS.format(way)
            figure = Figure(f"{word}_angle_deg", value, label, PHYSICS, np.array(quartiles), basis)
            figures.append(figure.widened(margin * np.array([-1, 1])))
    yield from figures
    if len(figures) == 2:
        yield Figure("hysteresis_deg", figures[0].value - figures[1].value, "Hysteresis", PHYSICS)
    if np.isfinite(speeds).any():
        yield Figure(
            "sliding_speed_px_per_frame", float(np.nanmean(speeds)), "Sliding speed", PHYSICS
        )


def _of_courses(tracks: pd.DataFrame, depth_px: float | None) -> Iterator[Figure]:
    for names, label, verb in (
        (liquids.DECAYS, "Decay time", "decays"),
        (liquids.PERIODS, "Period", "swings"),
    ):
        basis = (
            f"of the {tracks[names[0]].count()} among {len(tracks)} drops whose deformation {verb}"
        )
        yield from _with_ends(tracks, names, label, basis if len(tracks) > 1 else "")
    free = tracks[tracks.attached.isna()]
    if liquids.TENSION in free:
        used = (
            which[free[liquids.TENSION].notna()].any()
            for which in liquids.formulas_in_range(free, depth_px)
        )
        formulas = [
            basis
            for basis, is_used in zip((_RELAXATION_BASIS, _OSCILLATION_BASIS), used, strict=True)
            if is_used
        ]
        yield from _with_ends(free, liquids.TENSIONS, "Tension", "; and ".join(formulas))
    basis = "μ U / γ, with the outer viscosity and the drop's own speed"
    yield from _mean(tracks, "capillary_number", "Capillary number", 0, basis)
