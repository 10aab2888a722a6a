"""Which way each stream runs, and whether the pictures can tell.

A train of equal, evenly spaced droplets that moves a share s of a spacing per picture looks just
like one that moves 1 − s the other way. This is aliasing, and the linker takes the slower reading.
That is a guess, unless the droplets form in view: the other way, they would vanish into a nozzle.
"""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from napari_droptrack.results.census import Census
from napari_droptrack.results.pictures.movies.leaving import far_from_edge
from napari_droptrack.results.pictures.settings import AnalysisSettings
from napari_droptrack.results.pictures.source import Source

# The values of the setting `flow_direction`, clockwise on screen from the right.
_WORDS = {
    "right": "left to right",
    "down": "top to bottom",
    "left": "right to left",
    "up": "bottom to top",
}
# Droplets can be told apart if one differs from the next by this many times its own jitter,
MIN_DIFFERENCE_IN_JITTERS = 2.0
MIN_DIFFERENCE_SHARE = {"diameter_px": 0.004, "spacing_px": 0.01}  # and by this share as well.
MIN_SIZE_OF_WHOLE = 0.95  # a sighting's diameter over its track's; with less, a part is hidden
MIN_LEAD_OF_PARTIAL = 0.25  # by this share more of the tracks end partly hidden than start so


class Direction(NamedTuple):
    name: str  # as the setting `flow_direction` has it
    is_ambiguous: bool  # whether the opposite one fits the pictures as well
    setting: str  # the name of the setting that chose it, or ""
    forms_in_view: bool = False  # whether an ambiguous one leads from mid-picture out of the view
    vanishes_in_view: bool = False  # or from outside to mid-picture, as no real flow does

    @property
    def is_guess(self) -> bool:
        return self.is_ambiguous and not self.setting and not self.forms_in_view

    @property
    def words(self) -> str:
        return _WORDS[self.name]

    @property
    def opposite(self) -> str:
        names = list(_WORDS)
        return names[names.index(self.name) - 2]


def find_directions(
    census: Census, source: Source, settings: AnalysisSettings
) -> dict[int, Direction]:
    """By the number of each stream that crosses its line. A flow that is not divided has 1."""
    if census.tracking is None:
        return {}
    crossed = census.tracking.tracks.dropna(subset="crossing_frame")
    if crossed.empty:
        return {}
    directions = {}
    for number, tracks in (census.tracking.by_stream or {1: crossed}).items():
        name = _nearest_name(tracks)
        setting = "flow_direction" if name == settings.flow_direction else ""
        if number in (settings.turned_streams or ()):
            setting = "turned_streams"
        are_alike = _are_alike(tracks, census.sightings)
        path = census.sightings[census.sightings.track.isin(tracks.track)]
        in_view = (are_alike and _form_in_view(path[::step], source) for step in (1, -1))
        directions[number] = Direction(name, are_alike, setting, *in_view)
    return directions


def ambiguous(directions: Mapping[int, Direction]) -> dict[int, Direction]:
    return {number: way for number, way in directions.items() if way.is_ambiguous}


def guessed(directions: Mapping[int, Direction]) -> dict[int, Direction]:
    return {number: way for number, way in directions.items() if way.is_guess}


def turning(
    numbers: Iterable[int], directions: Mapping[int, Direction], settings: AnalysisSettings
) -> dict[str, Any]:
    """The changes of settings that turn these streams round."""
    if len(directions) == 1:
        return {"flow_direction": directions[1].opposite, "turned_streams": None}
    turned = set(numbers) ^ set(settings.turned_streams or ())
    return {"turned_streams": tuple(sorted(map(int, turned))) or None}


def _nearest_name(tracks: pd.DataFrame) -> str:
    travel = (tracks.travel_px * np.exp(1j * np.radians(tracks.heading_deg))).sum()
    quarter_turns = round(float(np.angle(travel)) / (np.pi / 2))
    return list(_WORDS)[quarter_turns]


def _form_in_view(path: pd.DataFrame, source: Source) -> bool:
    """Whether these sightings' tracks start in mid-picture, and end by passing out of sight.

    They do so at the picture's edge, or at that of a window, which hides a part of them first.
    """
    is_inside = far_from_edge(path.sort_index(), source)[path.index] & ~path.border
    starts = ~path.track.duplicated() & (path.exposure != path.exposure.iloc[0])
    ends = ~path.track.duplicated(keep="last") & (path.exposure != path.exposure.iloc[-1])
    usual = path.groupby("track").diameter_px.transform("median")
    is_partial = path.diameter_px < MIN_SIZE_OF_WHOLE * usual
    leave_window = is_partial[ends].mean() > is_partial[starts].mean() + MIN_LEAD_OF_PARTIAL
    return bool(is_inside[starts].mean() > 0.5 and (is_inside[ends].mean() < 0.5 or leave_window))


def _are_alike(tracks: pd.DataFrame, sightings: pd.DataFrame) -> bool:
    """Whether these make a train in which neither size nor spacing tells one from the next.

    A track that steps from droplet to droplet jitters by as much as they differ, so it is alike.
    """
    if len(tracks) < 2 or tracks.spacing_px.isna().mean() > 0.5:
        return False
    columns = list(MIN_DIFFERENCE_SHARE)
    is_used = sightings.track.isin(tracks.track) & ~sightings.border
    path = sightings.loc[is_used, ["track", "frame", "exposure", *columns]]
    path = path.drop_duplicates(["track", "exposure"])
    jitter = path.groupby("track")[columns].diff().abs().median()
    crossing_frames = tracks.set_index("track").crossing_frame.sort_values()
    in_order = tracks.set_index("track").loc[crossing_frames.index, columns]
    # Where the channel widens, tracks that cover unlike parts of it differ, but not at the line.
    from_line = (path.frame - path.track.map(crossing_frames)).abs()
    at_line = path.loc[from_line.groupby(path.track).idxmin()].set_index("track")
    at_line = at_line.reindex(in_order.index)[columns]
    difference = np.fmin(in_order.diff().abs().median(), at_line.diff().abs().median())
    least = MIN_DIFFERENCE_IN_JITTERS * jitter + in_order.median() * pd.Series(MIN_DIFFERENCE_SHARE)
    return not (difference > least).any()
