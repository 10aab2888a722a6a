"""Frequency, size and CV over a movie's time, to tell its steady part from its drift."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from napari_droptrack.physics import ageing
from napari_droptrack.results.census import Census
from napari_droptrack.results.figures import EVAPORATION, LAWS, RIPENING, Figure
from napari_droptrack.results.pictures.census import PictureCensus, is_flow
from napari_droptrack.results.pictures.measuring.lapses import lapse_of
from napari_droptrack.results.pictures.source import Source
from napari_droptrack.tracking import counting

MIN_DROPLETS_IN_WINDOW = 4
MAX_WINDOWS = 30
_COLUMNS = ["frame", "count", "frequency_per_frame", "diameter_px", "cv", "length_px", "length_cv"]

# A figure drifts if its start and its end differ by this share, and by this many standard errors.
MIN_DRIFT = 0.05
MIN_DRIFT_OF_ATTACHED = 0.02  # whose figures are far more exact
MIN_DRIFT_SIGMAS = 4.0
END_SHARE_OF_FLOW = 0.2  # of the droplets, over which the start and the end are averaged
END_SHARE_AT_REST = 0.02  # of the frames

_D2_LAW = "each droplet follows d² = d₀² − K t"
_R3_LAW = "the mean radius follows r³ = r₀³ + ω t, as in Ostwald ripening"

Ends = tuple[float, float]


def of_size(census: Census, column: str) -> Ends | None:
    """The mean of a size column at the start and the end of a movie, if it drifts."""
    drops = census.objects[census.objects.counted]
    if is_flow(drops):
        in_order = drops[column].iloc[np.argsort(drops.first_frame + drops.last_frame)]
        return _ends(in_order.to_numpy(), END_SHARE_OF_FLOW, MIN_DROPLETS_IN_WINDOW)
    sightings = census.sightings
    means = sightings[column][sightings.counted].groupby(sightings.exposure).mean()
    return _ends(means.to_numpy(), END_SHARE_AT_REST, 1)


def law_figures(census: PictureCensus) -> Iterator[Figure]:
    """The rate of evaporation or of ripening of droplets at rest, where its law fits."""
    if not census.is_lapse:
        return
    sizes = lapse_of(census.sightings[census.sightings.counted & census.sightings.attached.isna()])
    if law := ageing.evaporation(sizes):
        yield Figure(EVAPORATION, law.rate, "Evaporation, K", LAWS, law.interval, _D2_LAW)
    elif law := ageing.ripening(sizes):
        yield Figure(RIPENING, law.rate, "Ripening, ω", LAWS, law.interval, _R3_LAW)


def of_frequency(tracks: pd.DataFrame, source: Source) -> Ends | None:
    """These tracks' crossings per frame at the start and the end of the movie, if they drift."""
    waits = counting.timed_waits(tracks, source.frame_times)
    ends = _ends(waits, END_SHARE_OF_FLOW, MIN_DROPLETS_IN_WINDOW)
    return (1 / ends[0], 1 / ends[1]) if ends and min(ends) > 0 else None


def of_attached(sightings: pd.DataFrame, column: str) -> Ends | None:
    """A column of attached drops at the start and the end of the movie, if it drifts."""
    means = sightings[column].groupby(sightings.exposure).mean().dropna()
    return _ends(means.to_numpy(), END_SHARE_AT_REST, 1, MIN_DRIFT_OF_ATTACHED)


def _ends(
    series: np.ndarray, share: float, least: int, min_drift: float = MIN_DRIFT
) -> Ends | None:
    count = max(round(share * len(series)), least)
    if len(series) < max(2 * count, MIN_DROPLETS_IN_WINDOW):
        return None
    start, end = float(series[:count].mean()), float(series[-count:].mean())
    # Successive differences show the scatter, and hardly any of the trend (von Neumann's estimate).
    standard_error = np.diff(series).std() / np.sqrt(count)
    drifts = abs(end - start) > max(min_drift * start, MIN_DRIFT_SIGMAS * standard_error)
    return (start, end) if drifts else None


def over_time(census: Census, source: Source) -> pd.DataFrame:
    """A row per window of time, with its middle `frame` and the `count` of its droplets.

    In a flow each window has as many crossings as the next. Otherwise each has as many frames.
    Several streams each have their own rows, with their number in `stream`.
    """
    by_stream = census.tracking.by_stream if census.tracking else {}
    crossed = census.objects.dropna(subset="crossing_frame")
    rows = []
    if len(crossed) >= MIN_DROPLETS_IN_WINDOW:
        for number, tracks in (by_stream or {1: crossed}).items():
            rows += [row | {"stream": number} for row in _by_crossings(tracks, source)]
    else:
        counted = census.sightings[census.sightings.counted]
        window = counted.frame * min(MAX_WINDOWS, source.frames) // source.frames
        for _, sightings in counted.groupby(window):
            drops = sightings.groupby("track")[["diameter_px", "length_px"]].median()
            rows.append(_sizes(drops, sightings.frame))
    has_streams = by_stream and len(crossed) >= MIN_DROPLETS_IN_WINDOW
    table = pd.DataFrame(rows, columns=[*_COLUMNS, "stream"] if has_streams else _COLUMNS)
    table.loc[table["count"] < MIN_DROPLETS_IN_WINDOW, ["cv", "length_cv"]] = np.nan
    return table


def _by_crossings(crossed: pd.DataFrame, source: Source) -> Iterator[dict[str, float]]:
    crossed = crossed.sort_values("crossing_frame")
    windows = np.clip(len(crossed) // MIN_DROPLETS_IN_WINDOW, 2, MAX_WINDOWS)
    for indices in np.array_split(range(len(crossed)), min(windows, len(crossed))):
        drops = crossed.iloc[indices]
        flow, _ = counting.flow(drops, source.frame_times)
        yield _sizes(drops, drops.crossing_frame) | flow


def _sizes(drops: pd.DataFrame, frames: pd.Series) -> dict[str, float]:
    return {
        "frame": round(frames.mean()),
        "count": len(drops),
        "diameter_px": drops.diameter_px.mean(),
        "cv": drops.diameter_px.std() / drops.diameter_px.mean(),
        "length_px": drops.length_px.mean(),
        "length_cv": drops.length_px.std() / drops.length_px.mean(),
    }
