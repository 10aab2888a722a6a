"""Which droplets are positive, where a picture shows a bright and a dim kind or the user asks."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from napari_droptrack.measures import assay
from napari_droptrack.measures.brightness import channels_in, columns_of
from napari_droptrack.results.pictures.settings import AnalysisSettings
from napari_droptrack.support.errors import InputError

GLOWING = 0.2  # of the background, by which the brightest droplets outshine it in fluorescence


class Assay(NamedTuple):
    channel: str
    signal: pd.Series  # above the background, as if the light were even
    cut: float | None  # None where no two kinds show
    contrast: float  # between the two kinds

    def added_to(self, objects: pd.DataFrame) -> pd.DataFrame:
        if self.cut is None:
            return objects.assign(signal=self.signal)
        return objects.assign(signal=self.signal, positive=self.signal > self.cut)


def read_assay(
    objects: pd.DataFrame, places: np.ndarray, settings: AnalysisSettings
) -> Assay | None:
    """Of the chosen channel, or else the one that best shows two kinds."""
    channels = chosen_channels(channels_in(objects), settings)
    asked = settings.assay_channel is not None or settings.positive_cut is not None
    tried = [own for name in channels if (own := _of_channel(objects, places, name, asked))]
    if not tried:
        return None
    best = max(tried, key=lambda own: (own.cut is not None, own.contrast))
    if settings.positive_cut is not None:
        return best._replace(cut=settings.positive_cut)
    return best if asked or best.cut is not None else None


def chosen_channels(channels: list[str], settings: AnalysisSettings) -> list[str]:
    if (chosen := settings.assay_channel) is None:
        return channels
    if chosen.lower() not in channels:
        raise InputError(f"there is no channel {chosen!r}; choose from {', '.join(channels)}")
    return [chosen.lower()]


def _of_channel(objects: pd.DataFrame, places: np.ndarray, name: str, asked: bool) -> Assay | None:
    intensity, background = (objects[column] for column in columns_of(name))
    known = (objects.counted & intensity.notna()).to_numpy()
    if known.sum() < (1 if asked else assay.FEWEST):
        return None
    ground = background.fillna(background.median() if background.notna().any() else 0)
    signal = intensity - ground
    dimmest, brightest = signal[known].quantile([0.05, 0.995])
    glows = brightest > GLOWING * ground.abs().median() and dimmest > -GLOWING * brightest
    if not (asked or glows):
        return None
    signal = _evenly_lit(signal, places, known, objects.get("frame"))
    split = assay.split(signal[known].to_numpy())
    return Assay(name, signal, split.cut if split.is_plain else None, split.high - split.low)


def _evenly_lit(
    signal: pd.Series, places: np.ndarray, known: np.ndarray, frames: pd.Series | None
) -> pd.Series:
    """Stills may differ in exposure too. Those that show two kinds are scaled to one cut."""
    even = signal.to_numpy() / assay.lighting(signal.to_numpy(), places, known)
    plain = []
    for rows in signal.groupby(frames).indices.values() if frames is not None else ():
        if assay.FEWEST <= known[rows].sum() < known.sum():
            own = signal.to_numpy()[rows]
            own = own / assay.lighting(own, places[rows], known[rows])
            if (split := assay.split(own[known[rows]])).is_plain:
                plain.append((rows, own, (split.low + split.high) / 2))
    for rows, own, middle in plain:
        even[rows] = own * np.median([each[2] for each in plain]) / middle
    return pd.Series(even, signal.index)
