"""Keep each attached drop's `Attachment` in the findings' table, and measure the drop from it.

A table has these columns only if it has such a drop. Each complex field takes two of them.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from napari_droptrack.outlines import geometry
from napari_droptrack.outlines.store import ContourStore
from napari_droptrack.physics import attached
from napari_droptrack.physics.attached import Attachment, Drop

NEEDLE, SURFACE = "needle", "surface"
BASELINE_OVERHANG = 0.25  # a baseline is drawn this share of the base beyond each contact point
_POINTS = [name for name, value in Attachment._field_defaults.items() if isinstance(value, complex)]
_NUMBERS = [name for name in Attachment._fields if name not in _POINTS]
_Y, _X = ([f"{name}_{axis}" for name in _POINTS] for axis in "yx")
# What users do not see. They get the needle's width, and the errors as intervals.
WORKING_COLUMNS = [
    *(name for name in [*_Y, *_X, *_NUMBERS] if name != "needle_px"),
    *("capillary_error", "contact_angle_error"),
]


class FittedProfile(NamedTuple):
    line: np.ndarray  # the Young-Laplace profile, as (y, x) in the picture's pixels
    along_px: np.ndarray  # each fitted point's distance from the apex along the edge, from the left
    residuals_px: np.ndarray  # and how far it lies outside the profile


def as_columns(attachments: Sequence[Attachment]) -> dict[str, np.ndarray]:
    fields = {
        name: np.array([getattr(held, name) for held in attachments]) for name in Attachment._fields
    }
    columns = {name: fields[name] for name in _NUMBERS}
    for name in _POINTS:
        columns |= {f"{name}_y": fields[name].imag, f"{name}_x": fields[name].real}
    return columns


def kinds(table: pd.DataFrame) -> pd.Categorical:
    """The column `attached`. A drop that a needle feeds on a surface is a sessile one."""
    feet = table.reindex(columns=["base_first_x", "mouth_first_x"]).notna().to_numpy().T
    return pd.Categorical.from_codes(np.select(list(feet), [1, 0], -1), [NEEDLE, SURFACE])


def counted_rows(sightings: pd.DataFrame) -> pd.DataFrame:
    """The counted sightings of attached drops, each picture once, with the `drop` that each is."""
    rows = sightings[sightings.counted & sightings.attached.notna()]
    if "track" not in rows:
        return rows.assign(drop=rows.droplet)
    return rows.assign(drop=rows.track).drop_duplicates(["track", "exposure"])


def baselines(rows: pd.DataFrame) -> np.ndarray:
    """The (y, x) ends of a line through the base of each of these drops that has one."""
    if "base_px" not in rows:
        return np.empty((0, 2, 2))
    ends = bases(rows[rows.base_px.notna()])
    return ends + BASELINE_OVERHANG * (ends - ends[:, ::-1])


def bases(rows: pd.DataFrame) -> np.ndarray:
    """The (y, x) contact points of these sessile drops, as (rows, left and right, 2)."""
    ends = rows[["base_first_y", "base_first_x", "base_last_y", "base_last_x"]].to_numpy()
    ends = ends.reshape(-1, 2, 2)
    return np.where((ends[:, 0, 1] > ends[:, 1, 1])[:, None, None], ends[:, ::-1], ends)


def _in_square_pixels(
    rows: pd.DataFrame, store: ContourStore, to_square: np.ndarray
) -> Iterator[tuple[np.ndarray, Attachment]]:
    points = rows[_X].to_numpy() * to_square[1] + 1j * (rows[_Y].to_numpy() * to_square[0])
    numbers = rows[_NUMBERS].assign(needle_px=rows.needle_px * to_square[1]).to_numpy()
    for droplet, its_points, its_numbers in zip(rows.droplet, points, numbers, strict=True):
        outline = geometry.to_complex(store[np.array([droplet])][0] * to_square)
        fields = zip(_POINTS + _NUMBERS, [*its_points, *its_numbers], strict=True)
        yield outline, Attachment(**dict(fields))


def with_measures(table: pd.DataFrame, store: ContourStore, to_square: np.ndarray) -> pd.DataFrame:
    """With the attached drops' own columns, and with their true volume and surface."""
    rows = table[kinds(table).notna()]
    if rows.empty:
        return table
    drops = _in_square_pixels(rows, store, to_square)
    measured = pd.DataFrame([attached.measure(*drop) for drop in drops], rows.index)
    if rows.base_first_x.isna().all():
        measured = measured.drop(columns=attached.SESSILE_COLUMNS)
    others = table.reindex(columns=measured.columns).drop(rows.index)
    return table.assign(**pd.concat([others, measured]).astype(float))


def profiles(rows: pd.DataFrame, store: ContourStore, to_square: np.ndarray) -> list[FittedProfile]:
    """The fit of each of these drops that has one, whether or not it is good."""
    rows = rows[rows.profile_rms_px.notna()] if "profile_rms_px" in rows else rows[:0]
    if rows.empty:
        return []
    fitted = []
    for outline, attachment in _in_square_pixels(rows, store, to_square):
        drop = Drop(outline, attachment)
        fit, edge = drop.fit(), drop.free_edge
        assert fit is not None
        right, left = (
            side[np.logical_and.accumulate(side.imag > 0)] for side in fit.profile.sides()[0]
        )
        line = geometry.to_points(drop.foot.to_picture(np.append(left[::-1], right))) / to_square
        along = np.append(0, np.abs(np.diff(edge)).cumsum())
        along -= along[np.abs(edge - fit.profile.apex).argmin()]
        fitted.append(FittedProfile(line, -np.sign(drop.foot.along.real) * along, fit.residuals))
    return fitted
