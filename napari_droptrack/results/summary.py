"""The figures of a whole picture, folder or movie: summary.json."""

from functools import partial
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd

from napari_droptrack.kinds.decision import CONTENT, DEBRIS, SATELLITE, are_drops
from napari_droptrack.measures.occupancy import copies_per_droplet, occupancy
from napari_droptrack.measures.population import bootstrap, edge_weights, size_statistics
from napari_droptrack.outlines.calibration import Calibration
from napari_droptrack.results.edits import Edits, deleted
from napari_droptrack.results.pictures import assays
from napari_droptrack.results.pictures.census import Census, Tracking
from napari_droptrack.results.pictures.contents import CORE_COLUMNS
from napari_droptrack.results.pictures.findings import Findings
from napari_droptrack.results.pictures.notes import notes_on
from napari_droptrack.results.pictures.settings import AnalysisSettings
from napari_droptrack.results.pictures.source import Source
from napari_droptrack.results.pictures.tables import published
from napari_droptrack.tracking import counting

SLUG = 1.3  # length over width
ONE_WIDTH = 1.25  # between the quartiles
_FORM = ["length_px", "width_px", "spacing_px", "volume_px3", "taylor"]


def summarise(
    census: Census, findings: Findings, settings: AnalysisSettings, edits: Edits
) -> dict[str, Any]:
    source = findings.source
    calibration = source.calibrated(settings)
    counted = census.sightings[census.sightings.counted]
    summary = {
        "input": source.name,
        "read_as": "movie" if source.is_movie else "stills" if source.stills else "picture",
        "frames": source.frames,
        "counted_frames": len(source.span(settings)),
        "repeated_frames": source.repeats,
        "length_unit": "um" if calibration.pixel_um else "px (uncalibrated)",
        "time_unit": "s" if calibration.fps else "frames (uncalibrated)",
        "pixel_size_um": calibration.pixel_um,
        "pixel_aspect": calibration.aspect,
        "fps": calibration.fps,
        **_tally(census.objects),
        "satellites_counted": settings.count_satellites,
        **_all_sizes(census.objects, calibration),
        **_of_form(census.objects, calibration),
        "outlines_by_inner_count": counted.inner_count.value_counts().sort_index().to_dict(),
        **_of_contents(census, calibration),
        "unfamiliar_outlines": int(counted.unfamiliar.sum()),
        "added_by_hand": int(census.sightings.added.sum()),
        "deleted_by_hand": len(set(deleted(edits))),
    }
    if source.stills:
        summary["stills"] = per_still(census.sightings, source, calibration).to_dict("records")
    if census.tracking is not None:
        summary |= _of_tracks(census.tracking, source, calibration)
    return summary | {
        "notes": list(notes_on(census, findings, settings)),
        "shape_model": {"name": settings.shape_model, "identity": findings.model.identity},
        **{
            name: {"name": getattr(settings, name), "identity": identity}
            for name, identity in source.models.items()
        },
        "version": version("napari-droptrack"),
    }


def population(census: Census) -> pd.DataFrame:
    return _weighted(census.objects[census.objects.counted])


def per_still(sightings: pd.DataFrame, source: Source, calibration: Calibration) -> pd.DataFrame:
    bounds = np.searchsorted(sightings.frame, range(source.frames + 1))
    rows = []
    for frame, file in enumerate(source.stills):
        own = sightings[bounds[frame] : bounds[frame + 1]]
        counted = own[own.counted]
        row = {"file": file} | _tally(own) | _figures(_weighted(counted))
        row["occupied"] = int((counted.inner_count > 0).sum())
        if "positive" in own:
            row["positive"] = positive = int(counted.positive.sum())
            row["lambda"] = (
                copies_per_droplet(positive, len(counted))[0] if len(counted) else np.nan
            )
        rows.append(row)
    return published(pd.DataFrame(rows), calibration)


def _tally(objects: pd.DataFrame) -> dict[str, int]:
    whole = objects.kind[~objects.border].value_counts()
    return {
        "count": int(objects.counted.sum()),
        "cut_by_edge": int((objects.border & (objects.kind != DEBRIS)).sum()),
        "satellites": int(whole[SATELLITE]),
        "inside_others": int(whole[CONTENT]),
        "debris": int(whole[DEBRIS]),
    }


def _all_sizes(objects: pd.DataFrame, calibration: Calibration) -> dict[str, Any]:
    counted = objects.counted
    main = _sizes(objects[counted], calibration)
    unweighted = _figures(objects[counted].assign(weight=1.0))
    whole = objects.kind.where(~objects.border)

    def sizes_of(chosen: pd.Series) -> dict[str, Any]:
        return main if chosen.equals(counted) else _sizes(objects[chosen], calibration)

    return {
        "sizes": main,
        "sizes_without_edge_correction": unweighted | calibration.calibrated(unweighted),
        "satellite_sizes": sizes_of(whole == SATELLITE),
        "sizes_with_satellites": sizes_of(are_drops(objects, satellites=True)),
        "sizes_with_inside": sizes_of(counted | (whole == CONTENT)),
    }


def _weighted(drops: pd.DataFrame) -> pd.DataFrame:
    """A flow that carries most droplets through the picture shows each of them whole."""
    carried = "travel_px" in drops and (drops.travel_px > drops.diameter_px).mean() > 0.5
    return drops.assign(weight=1.0 if carried else edge_weights(drops.fit_chance.to_numpy()))


def _figures(drops: pd.DataFrame) -> dict[str, float]:
    if drops.empty:
        return {}
    return size_statistics(drops.diameter_px.to_numpy(), drops.weight.to_numpy())


def _sizes(drops: pd.DataFrame, calibration: Calibration) -> dict[str, Any]:
    if drops.empty:
        return {"count": 0}
    drops = independent = _weighted(drops)
    if "track" in drops and not drops.track.is_unique:
        # Sightings of one droplet are one piece of evidence, however often they are counted.
        independent = drops.groupby("track").agg({"diameter_px": "median", "weight": "sum"})
    figures = _figures(drops)
    centres = _figures(independent)
    spreads = bootstrap(
        size_statistics, independent.diameter_px.to_numpy(), independent.weight.to_numpy()
    )
    intervals = {name: ends + figures[name] - centres[name] for name, ends in spreads.items()}
    return {"count": len(drops)} | _with_intervals(figures, intervals, calibration)


def _with_intervals(
    figures: dict[str, float], intervals: dict[str, np.ndarray], calibration: Calibration
) -> dict[str, Any]:
    intervals = intervals | calibration.calibrated(intervals)
    return figures | calibration.calibrated(figures) | {"intervals_95": intervals}


def _means(drops: pd.DataFrame, names: list[str], calibration: Calibration) -> dict[str, Any]:
    """Of each of these columns, over the droplets that have it."""
    figures: dict[str, float] = {}
    intervals: dict[str, np.ndarray] = {}
    for name in drops.columns.intersection(names):
        if len(own := drops.dropna(subset=name)):
            mean = partial(_mean, name)
            columns = own[name].to_numpy(float), own.weight.to_numpy()
            figures |= mean(*columns)
            intervals |= bootstrap(mean, *columns)
    return _with_intervals(figures, intervals, calibration)


def _mean(name: str, values: np.ndarray, weights: np.ndarray) -> dict[str, Any]:
    return {name: np.vecdot(values, weights) / weights.sum(axis=-1)}


def _of_form(objects: pd.DataFrame, calibration: Calibration) -> dict[str, Any]:
    """Slugs are long, and as wide as their channel."""
    if (drops := objects[objects.counted]).empty:
        return {}
    drops = _weighted(drops)
    if "track" in drops and not drops.track.is_unique:
        drops = drops.groupby("track")[[*drops.columns.intersection(_FORM), "weight"]].median()
    low, high = drops.width_px.quantile([0.25, 0.75])
    slugs = (drops.length_px / drops.width_px).median() > SLUG and high < ONE_WIDTH * low
    form = _means(drops, _FORM, calibration)
    lengths = drops.length_px.to_numpy(), drops.weight.to_numpy()
    form["length_cv"] = float(size_statistics(*lengths)["cv"])
    if len(drops) > 1 and slugs:
        form["intervals_95"]["length_cv"] = bootstrap(size_statistics, *lengths)["cv"]
    return {"slugs": bool(slugs), "form": form}


def _of_contents(census: Census, calibration: Calibration) -> dict[str, Any]:
    counted = census.objects[census.objects.counted]
    figures = {"contents": occupancy(counted.inner_count.to_numpy())} if len(counted) else {}
    if len(cored := counted.filter(CORE_COLUMNS).dropna(how="all")):
        means = _means(cored.assign(weight=1.0), CORE_COLUMNS, calibration)
        figures["cores"] = {"count": len(cored)} | means
    if census.assay is not None:
        figures["assay"] = assays.figures(census.assay, counted, calibration)
    return figures


def _of_tracks(tracking: Tracking, source: Source, calibration: Calibration) -> dict[str, Any]:
    counted = tracking.tracks[tracking.tracks.counted]
    crossed = int(counted.crossing_frame.count())
    flow = _with_intervals(*counting.flow(counted, source.frame_times), calibration)
    return {
        "fleeting_tracks": int(tracking.tracks.fleeting.sum()),
        "debris_tracks": int(tracking.tracks.debris.sum()),
        "breakups": int((tracking.events.event == "breakup").sum()),
        "coalescences": int((tracking.events.event == "coalescence").sum()),
        "flow": {"counting_line": tracking.line, "crossed": crossed} | flow,
    }
