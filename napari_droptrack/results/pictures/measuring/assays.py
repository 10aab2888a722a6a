"""Which droplets are positive, where a channel shows a bright and a dim kind or the user asks.

`objects` has a row per droplet, however often it is seen. A droplet is positive if its signal is
above the cut. In a time-lapse that is its highest signal, so it is positive if it becomes so.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from napari_droptrack.measures.assay import levels, lighting
from napari_droptrack.measures.brightness import channels_in, column_names
from napari_droptrack.results.pictures.measuring import lapses
from napari_droptrack.results.pictures.measuring.signals import (
    Bleed,
    find_bleed,
    is_dye,
    raw_signal,
)
from napari_droptrack.results.pictures.settings import AnalysisSettings
from napari_droptrack.results.pictures.source import Source
from napari_droptrack.support.names import index_of

# Unasked, an assay needs so many droplets: in the outlines' own picture, and in a further channel.
MIN_DROPLETS, MIN_DROPLETS_WITH_DYE = 30, 6
# In fluorescence, positives outshine the background by at least this share of it, and few droplets
# are darker than the background by this share of that.
MIN_FLUORESCENCE = 0.2
MIN_RATIO_OF_RISE = 2.0  # where all droplets rise, they do so by this much more than they shrink
MIN_SHARE_UNLIKE = 0.1  # of a colour's positives; if fewer are its own, it shows another's dye


class Assay(NamedTuple):
    channel: str
    signal: pd.Series  # above the background, as if the light and the sizes were even
    light: pd.Series  # the factor that was divided out for that
    cut: float | None  # None where no two kinds show
    split: levels.Split | None  # the levels that the signals show
    bleed: Bleed | None = None  # what was taken out of them

    @property
    def is_positive(self) -> pd.Series:
        return self.signal > (np.inf if self.cut is None else self.cut)

    def signal_of(self, objects: pd.DataFrame) -> pd.Series:
        """The signal of any objects. Those that are not in the census get it uncorrected."""
        corrected = objects.get(f"signal_{self.channel}", objects.signal)
        return corrected.fillna(raw_signal(objects, self.channel))


def chosen_channels(names: Sequence[str], settings: AnalysisSettings) -> list[str | None]:
    """The channels that the settings name for the assay and as its second. Either may be None."""
    wanted = (settings.assay_channel, settings.second_channel)
    return [None if name is None else names[index_of(name, names, "channel")] for name in wanted]


def read_assays(
    objects: pd.DataFrame,
    places: np.ndarray,
    lapse: pd.DataFrame | None,
    source: Source,
    settings: AnalysisSettings,
) -> list[Assay]:
    """The assay of each channel that is asked for or shows two kinds, with the main one first.

    `places` are those of the objects, from -1 to 1 over the picture. `lapse` has their sightings,
    if they are at rest.
    """
    names = source.channels or channels_in(objects)
    first, second = chosen_channels(names, settings)
    tried = (_in_channel(objects, places, lapse, name, source) for name in names)
    found = {assay.channel: assay for assay in tried if assay}
    if source.channels:
        found = {
            name: _unmixed(one, found.values(), objects.counted) for name, one in found.items()
        }
    plain = [one for one in found.values() if _is_plain(one, objects, is_dye(one.channel, source))]
    if not source.channels:  # a file's channels keep their order, so that its wells compare
        plain = _unlike_colours(plain, objects.counted)
    if first is None and settings.positive_cut is not None:
        # Of channels that show one kind only, the outlines' own is the least likely to be meant.
        others = sorted(
            found.values(), key=lambda one: (one.channel == source.outlined, -one.signal.median())
        )
        first = next((one.channel for one in [*plain, *others] if one.channel != second), None)
    return _in_order(found, plain, first, second, settings)


def _unmixed(assay: Assay, others: Iterable[Assay], counted: pd.Series) -> Assay:
    """The assay without the bleed-through of another channel, if there is any (compensation)."""
    for other in others:
        if other is not assay and assay.split and other.split:
            is_used = counted & assay.signal.notna() & other.signal.notna()
            here, there = (one.signal[is_used].to_numpy() for one in (assay, other))
            if bleed := find_bleed(here, assay.split, other.channel, there, other.split):
                signal = assay.signal - bleed.amount(other.signal)
                if split := levels.split(signal[is_used].to_numpy()):
                    return assay._replace(signal=signal, cut=split.cut, split=split, bleed=bleed)
    return assay


def _in_order(
    found: dict[str, Assay],
    plain: list[Assay],
    first: str | None,
    second: str | None,
    settings: AnalysisSettings,
) -> list[Assay]:
    """The two that were asked for take their places and their cuts. The others fill up."""
    others = [assay for assay in plain if assay.channel not in (first, second)]
    ordered: list[Assay] = []
    for name, cut in ((first, settings.positive_cut), (second, settings.second_cut)):
        assay = found.get(name) if name else others.pop(0) if others else None
        if assay is not None and assay.channel not in (one.channel for one in ordered):
            ordered.append(assay if cut is None else assay._replace(cut=cut))
    return [*ordered, *others]


def _unlike_colours(assays: list[Assay], counted: pd.Series) -> list[Assay]:
    """The clearest colour first. One dye shows in several colours, and counts only once."""
    kept: list[Assay] = []
    for assay in sorted(assays, key=lambda assay: -(assay.split.gap if assay.split else 0)):
        own = assay.is_positive[counted]
        new = (own & ~other.is_positive[counted] for other in kept)
        if all(only_here.sum() > MIN_SHARE_UNLIKE * own.sum() for only_here in new):
            kept.append(assay)
    return kept


def _in_channel(
    objects: pd.DataFrame,
    places: np.ndarray,
    lapse: pd.DataFrame | None,
    channel: str,
    source: Source,
) -> Assay | None:
    signal = raw_signal(objects, channel, is_dye(channel, source))
    if lapse is not None:
        ends = lapses.first_and_highest(
            raw_signal(lapse, channel, is_dye(channel, source)), lapse.track
        )
        signal = objects.track.map(ends.highest)
    is_used = (objects.counted & signal.notna()).to_numpy()
    if not is_used.any():
        return None
    light = pd.Series(_lighting(signal.to_numpy(), places, objects, is_used), objects.index)
    signal = signal / light
    split = levels.split(signal[is_used].to_numpy())
    if lapse is not None and split is None:  # all may have risen, and then their start is negative
        at_first = objects.track.map(ends.at_first) / light
        split = levels.split(np.append(at_first[is_used], signal[is_used]))
        least_ratio = MIN_RATIO_OF_RISE * lapses.concentration_factor(lapse)
        if split and split.positives[0].median < least_ratio * split.negative.median:
            split = None
    return Assay(channel, signal, light, split.cut if split else None, split)


def _is_plain(assay: Assay, objects: pd.DataFrame, has_own_dye: bool) -> bool:
    """Whether an assay is to be reported unasked: it has enough droplets, and looks like one."""
    split = assay.split
    signal = assay.signal[objects.counted].dropna()
    if split is None or len(signal) < (MIN_DROPLETS_WITH_DYE if has_own_dye else MIN_DROPLETS):
        return False
    if has_own_dye:
        return True
    bright = split.positives[-1].median
    if signal.quantile(0.05) < -MIN_FLUORESCENCE * bright or bright <= 0:
        return False
    # The outlines come from this picture, so the negatives must glow as well to have been found.
    background = objects[column_names(assay.channel)[1]].abs().median()
    is_few = split.negative.size < levels.MIN_SHARE_OF_NEGATIVES * len(signal)
    are_stray = is_few and split.negative.median < MIN_FLUORESCENCE * bright / 2
    return not (bright < MIN_FLUORESCENCE * background or are_stray)


def _lighting(
    signal: np.ndarray, places: np.ndarray, objects: pd.DataFrame, is_used: np.ndarray
) -> np.ndarray:
    """The factor that evens out each signal.

    Stills may differ in exposure too, so those that show two kinds are scaled to share one cut.
    """
    diameters = objects.diameter_px.to_numpy()
    light = lighting.estimate_lighting(signal, places, diameters, is_used)
    rows_of_each_still = objects.groupby("frame").indices.values() if "frame" in objects else []
    midpoints = []
    scaled_rows = []
    for rows in rows_of_each_still:
        used = is_used[rows]
        if used.sum() < MIN_DROPLETS or used.sum() == is_used.sum():  # too few, or the only still
            continue
        of_still = lighting.estimate_lighting(signal[rows], places[rows], diameters[rows], used)
        split = levels.split((signal[rows] / of_still)[used])
        if split and split.positives[0].size >= levels.MIN_NEGATIVES:
            midpoints.append(split.negative.median + split.gap / 2)
            scaled_rows.append(rows)
            light[rows] = of_still * midpoints[-1]
    if midpoints:
        light[np.concatenate(scaled_rows)] /= np.median(midpoints)
    return light


def columns_of(assays: Sequence[Assay]) -> dict[str, pd.Series]:
    """The objects' `signal` and `positive`, and with several assays those of each channel too."""
    columns = {}
    for assay in assays:
        endings = [""] if assay is assays[0] else []
        for ending in [*endings, f"_{assay.channel}"] if len(assays) > 1 else endings:
            columns[f"signal{ending}"] = assay.signal
            if assay.cut is not None:
                columns[f"positive{ending}"] = assay.is_positive
    return columns


def with_curves(
    sightings: pd.DataFrame, tracks: pd.DataFrame, found: Sequence[Assay], source: Source
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """In a time-lapse each sighting has its own signal, and each positive track its rise."""
    signals = {}
    for assay in found:
        light = sightings.track.map(assay.light.set_axis(tracks.track))
        raw = raw_signal(sightings, assay.channel, is_dye(assay.channel, source))
        signals[assay.channel] = raw / light
    curves = []
    for assay in found:
        signal = signals[assay.channel]
        if assay.bleed and assay.bleed.channel in signals:
            signal = signal - assay.bleed.amount(signals[assay.bleed.channel])
        curves.append(assay._replace(signal=signal, cut=None))
    lapse = lapses.lapse_of(sightings)
    for assay, curve in zip(found, curves, strict=True):
        signal = curve.signal[lapse.index]
        at_first = tracks.track.map(lapses.first_and_highest(signal, lapse.track).at_first)
        rising = tracks.track[assay.is_positive & (at_first <= (assay.cut or 0))]
        rises = lapses.rises(lapse, signal[lapse.track.isin(rising)], source.frame_times)
        prefix = "" if assay is found[0] else f"channel_{assay.channel}_"
        tracks = tracks.join(rises.add_prefix(prefix), on="track")
    tracks = tracks.assign(assayed=tracks.counted & lapses.stay_to_the_end(tracks))
    return sightings.assign(**columns_of(curves)), tracks


def are_assayed(objects: pd.DataFrame) -> pd.Series:
    """Mark the droplets that an assay's figures count. In a time-lapse, those stay to its end."""
    return objects.get("assayed", objects.counted)
