"""Add what shapes say of the liquids to the tables: tensions, decay times and periods.

A tension needs the calibration, and properties of the liquids that only the user knows.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from napari_droptrack.measures.population import NORMAL_95
from napari_droptrack.outlines.calibration import Calibration
from napari_droptrack.physics import attached, deformation
from napari_droptrack.physics.deformation import Course
from napari_droptrack.physics.liquids import Liquids

MAX_SIZE_CHANGE = 0.25  # over its course, or the drop is growing and not relaxing
MAX_DIAMETER_IN_CHANNEL = 0.4  # of its depth; walls slow a larger drop's relaxation
MODE_COLUMNS = ["mode_cos", "mode_sin"]
WORKING_COLUMNS = [*MODE_COLUMNS, "resting_deformation", "swing", "resting_radius"]
_ENDS = ("", "_lower", "_upper")
TENSION = "tension_mn_per_m"
TENSIONS = [f"tension{end}_mn_per_m" for end in _ENDS]
DECAYS = [f"decay{end}_frames" for end in _ENDS]
PERIODS = [f"period{end}_frames" for end in _ENDS]


def with_tensions(drops: pd.DataFrame, calibration: Calibration, liquids: Liquids) -> pd.DataFrame:
    """With the tension of each attached drop's profile."""
    if not ("capillary_length_px" in drops and calibration.pixel_um and liquids.density_difference):
        return drops
    length = drops.capillary_length_px * calibration.pixel_um * 1e-6
    tension = 1e3 * attached.tension(length, liquids.density_difference)
    margin = NORMAL_95 * drops.capillary_error * tension
    return drops.assign(
        **dict(zip(TENSIONS, (tension, tension - margin, tension + margin), strict=True))
    )


def in_last_state(sightings: pd.DataFrame) -> pd.DataFrame:
    """Each counted track's pictures since it landed or let go, or all if it did neither."""
    whole = sightings.loc[sightings.counted].drop_duplicates(["track", "clock"])
    is_free = whole.attached.isna()
    return whole[is_free == is_free.groupby(whole.track).transform("last")]


def series_of(sightings: pd.DataFrame) -> Iterator[tuple[int, np.ndarray, np.ndarray, np.ndarray]]:
    """Each counted track's id, and its times, modes and diameters in the pictures that show it."""
    whole = in_last_state(sightings)[["track", "clock", *MODE_COLUMNS, "diameter_px"]]
    times, cos, sin, diameters = whole.iloc[:, 1:].to_numpy(float).T
    for track, rows in whole.groupby("track").indices.items():
        yield track, times[rows], cos[rows] + 1j * sin[rows], diameters[rows]


def course_of(times: np.ndarray, modes: np.ndarray, diameters: np.ndarray) -> Course | None:
    course = deformation.fit_course(times, modes, diameters[-1] / 2)
    if course is None or np.ptp(diameters[times >= course.start]) > MAX_SIZE_CHANGE * diameters[-1]:
        return None
    return course


def with_courses(tracks: pd.DataFrame, sightings: pd.DataFrame) -> pd.DataFrame:
    """With each track's decay time and period. Their intervals are there if any track has one."""
    rows = {}
    for track, times, modes, diameters in series_of(sightings):
        if course := course_of(times, modes, diameters):
            # The drop's own radius shows where it is round.
            roundest = np.argsort(np.abs(modes))[: len(modes) // 4]
            at_rest = abs(course.rest), abs(course.amplitude), np.median(diameters[roundest]) / 2
            rows[track] = [*course.decay, *course.period, *at_rest]
    if not rows:
        return tracks.assign(decay_frames=np.nan, period_frames=np.nan)
    columns = [*DECAYS, *PERIODS, "resting_deformation", "swing", "resting_radius"]
    return tracks.join(pd.DataFrame.from_dict(rows, "index", columns=columns), on="track")


def formulas_in_range(tracks: pd.DataFrame, depth_px: float | None) -> tuple[pd.Series, pd.Series]:
    """Which tracks Taylor's formula for relaxation holds for, and which Lamb's for oscillation."""
    tracks = tracks.reindex(columns=["attached", *DECAYS, *PERIODS, *WORKING_COLUMNS])
    is_free = tracks.attached.isna() & (
        tracks.resting_deformation < deformation.MAX_RESTING_DEFORMATION
    )
    is_free &= 2 * tracks.resting_radius < MAX_DIAMETER_IN_CHANNEL * (depth_px or np.inf)
    radians = 2 * np.pi * tracks.decay_frames.fillna(np.inf) / tracks.period_frames
    swings = (radians > deformation.MIN_RADIANS_PER_DECAY) & (tracks.swing < deformation.MAX_SWING)
    return is_free & tracks.period_frames.isna(), is_free & swings


def with_tensions_of_courses(
    tracks: pd.DataFrame, calibration: Calibration, liquids: Liquids, depth_px: float | None
) -> pd.DataFrame:
    """With the tension that each free drop's relaxation or oscillation gives."""
    if not ("resting_radius" in tracks and calibration.pixel_um and calibration.fps):
        return tracks
    relaxes, swings = formulas_in_range(tracks, depth_px)
    radius = tracks.resting_radius.to_numpy()[:, None] * calibration.pixel_um * 1e-6
    # A longer time means a lower tension, so the ends change places.
    decays, periods = (
        tracks[names].to_numpy()[:, [0, 2, 1]] / calibration.fps for names in (DECAYS, PERIODS)
    )
    tensions = tracks.reindex(columns=TENSIONS).to_numpy(copy=True) / 1e3
    if liquids.outer_viscosity and liquids.drop_viscosity:
        viscosities = liquids.outer_viscosity, liquids.drop_viscosity
        tensions[relaxes] = deformation.tension_by_relaxation(decays, radius, *viscosities)[relaxes]
    if liquids.outer_density and liquids.drop_density:
        # Between two liquids, the boundary layers lower the frequency by up to the rate of decay.
        periods[:, 2] = 1 / (1 / periods[:, 2] + np.nan_to_num(1 / (2 * np.pi * decays[:, 0])))
        densities = liquids.outer_density, liquids.drop_density
        tensions[swings] = deformation.tension_by_oscillation(periods, radius, *densities)[swings]
    if np.isnan(tensions).all():
        return tracks
    tensions[:, 1:] *= 1 + NORMAL_95 * np.outer(_size_errors(tracks, swings), [-1, 1])
    return tracks.assign(**dict(zip(TENSIONS, 1e3 * tensions.T, strict=True)))


def _size_errors(tracks: pd.DataFrame, swings: pd.Series) -> np.ndarray:
    """The tension's relative error from the edge's place: it goes as R, or for a swing as R³."""
    errors = np.where(swings, 3, 1) * attached.EDGE_ERROR_PX / tracks.resting_radius
    return errors.where(tracks.attached.isna(), 0).to_numpy()


def with_capillary_numbers(
    tracks: pd.DataFrame, calibration: Calibration, liquids: Liquids
) -> pd.DataFrame:
    """With μ U / γ of each drop that travels, for the outer viscosity and its own speed."""
    tension = liquids.tension or tracks.reindex(columns=[TENSION])[TENSION].median() / 1e3
    if not (tension > 0 and liquids.outer_viscosity and calibration.pixel_um and calibration.fps):
        return tracks
    speed = tracks.velocity_px_per_frame * calibration.pixel_um * 1e-6 * calibration.fps
    flows = (tracks.travel_px > tracks.diameter_px) & tracks.attached.isna()
    return tracks.assign(capillary_number=(liquids.outer_viscosity * speed / tension).where(flows))
