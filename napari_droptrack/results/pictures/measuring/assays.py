"""Which droplets are positive, where a picture shows a bright and a dim kind or the user asks.

`objects` has a row per droplet, however often it is seen. A droplet is positive if its signal is
above the cut.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from napari_droptrack.measures import assay
from napari_droptrack.measures.brightness import channels_in, column_names
from napari_droptrack.results.pictures.settings import AnalysisSettings
from napari_droptrack.support.errors import InputError

# In fluorescence, the brightest droplets outshine the background by at least this share of it.
MIN_FLUORESCENCE = 0.2


class Assay(NamedTuple):
    channel: str
    signal: pd.Series  # above the background, as if the light were even
    cut: float | None  # None where no two kinds show
    contrast: float  # the difference between the two kinds' median signals

    def signal_of(self, objects: pd.DataFrame) -> pd.Series:
        """Return the objects' `signal`. Where that is NaN, give it uncorrected for uneven light."""
        intensity, background = (
            objects.reindex(columns=column_names(self.channel)).to_numpy(float).T
        )
        return objects.signal.fillna(pd.Series(intensity - background, objects.index))

    def added_to(self, objects: pd.DataFrame) -> pd.DataFrame:
        if self.cut is None:
            return objects.assign(signal=self.signal)
        return objects.assign(signal=self.signal, positive=self.signal > self.cut)


def read_assay(
    objects: pd.DataFrame, places: np.ndarray, settings: AnalysisSettings
) -> Assay | None:
    """The assay in the chosen channel, or else in the one that best shows two kinds.

    `places` are those of the objects, from -1 to 1 over the picture.
    """
    channels = chosen_channels(channels_in(objects), settings)
    is_asked = settings.assay_channel is not None or settings.positive_cut is not None
    tried = [_in_channel(objects, places, name, is_asked) for name in channels]
    assays = [found for found in tried if found is not None]
    if not assays:
        return None
    best = max(assays, key=lambda found: (found.cut is not None, found.contrast))
    if settings.positive_cut is not None:
        return best._replace(cut=settings.positive_cut)
    return best if is_asked or best.cut is not None else None


def chosen_channels(channels: list[str], settings: AnalysisSettings) -> list[str]:
    """The channel that the settings name, or else all of them."""
    chosen = settings.assay_channel
    if chosen is None:
        return channels
    if chosen.lower() not in channels:
        raise InputError(f"there is no channel {chosen!r}; choose from {', '.join(channels)}")
    return [chosen.lower()]


def _in_channel(
    objects: pd.DataFrame, places: np.ndarray, channel: str, is_asked: bool
) -> Assay | None:
    """Unless it is asked for, an assay needs enough droplets and must look like fluorescence."""
    intensity, background = (objects[column] for column in column_names(channel))
    is_used = (objects.counted & intensity.notna()).to_numpy()
    if is_used.sum() < (1 if is_asked else assay.MIN_DROPLETS):
        return None
    background = background.fillna(background.median() if background.notna().any() else 0)
    signal = intensity - background
    dimmest, brightest = signal[is_used].quantile([0.05, 0.995])
    glows = brightest > MIN_FLUORESCENCE * background.abs().median()
    none_is_dark = dimmest > -MIN_FLUORESCENCE * brightest
    if not (is_asked or (glows and none_is_dark)):
        return None
    signal = _flat_fielded(signal, places, is_used, objects.get("frame"))
    split = assay.split(signal[is_used].to_numpy())
    return Assay(channel, signal, split.cut if split.is_bimodal else None, split.high - split.low)


def _flat_fielded(
    signal: pd.Series, places: np.ndarray, is_used: np.ndarray, frames: pd.Series | None
) -> pd.Series:
    """The signal with the uneven light divided out.

    Stills may differ in exposure too, so those that show two kinds are scaled to share one cut.
    """
    values = signal.to_numpy()
    even = values / assay.estimate_lighting(values, places, is_used)
    rows_of_each_still = [] if frames is None else signal.groupby(frames).indices.values()
    midpoints = []
    scaled_rows = []
    for rows in rows_of_each_still:
        count = is_used[rows].sum()
        if count < assay.MIN_DROPLETS or count == is_used.sum():  # too few, or the only still
            continue
        of_still = values[rows] / assay.estimate_lighting(values[rows], places[rows], is_used[rows])
        split = assay.split(of_still[is_used[rows]])
        if split.is_bimodal:
            midpoints.append((split.low + split.high) / 2)
            scaled_rows.append(rows)
            even[rows] = of_still / midpoints[-1]
    if midpoints:
        even[np.concatenate(scaled_rows)] *= np.median(midpoints)
    return pd.Series(even, signal.index)
