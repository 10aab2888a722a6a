"""The figures of a whole picture or movie: summary.json."""

from collections.abc import Iterator
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from napari_droptrack.kinds.decision import CONTENT, DEBRIS, SATELLITE, are_drops
from napari_droptrack.measures.population import bootstrap, edge_weights, size_statistics
from napari_droptrack.outlines.calibration import Calibration
from napari_droptrack.tracking import counting
from napari_droptrack.workflows.following import linked

if TYPE_CHECKING:
    from napari_droptrack.workflows.result import Result


def _objects(result: "Result") -> pd.DataFrame:
    """A row per track of a tracked movie, and otherwise per outline."""
    return result.sightings if result.followed is None else result.followed.tracks


def _weighted(drops: pd.DataFrame) -> pd.DataFrame:
    """A flow that carries most droplets through the picture shows each of them whole."""
    carried = "travel_px" in drops and (drops.travel_px > drops.diameter_px).mean() > 0.5
    return drops.assign(weight=1.0 if carried else edge_weights(drops.fit_chance.to_numpy()))


def population(result: "Result") -> pd.DataFrame:
    objects = _objects(result)
    return _weighted(objects[objects.counted])


def _figures(drops: pd.DataFrame) -> dict[str, float]:
    if drops.empty:
        return {}
    return size_statistics(drops.diameter_px.to_numpy(), drops.weight.to_numpy())


def _tally(objects: pd.DataFrame) -> dict[str, int]:
    whole = objects.kind[~objects.border].value_counts()
    return {
        "count": int(objects.counted.sum()),
        "cut_by_edge": int((objects.border & (objects.kind != DEBRIS)).sum()),
        "satellites": int(whole[SATELLITE]),
        "inside_others": int(whole[CONTENT]),
        "debris": int(whole[DEBRIS]),
    }


def per_still(result: "Result") -> pd.DataFrame:
    rows = []
    for frame, file in enumerate(result.source.stills):
        own = result.sightings.iloc[result.rows(frame)]
        rows.append({"file": file} | _tally(own) | _figures(_weighted(own[own.counted])))
    return pd.DataFrame(rows)


def _with_intervals(
    figures: dict[str, float], intervals: dict[str, np.ndarray], calibration: Calibration
) -> dict[str, Any]:
    intervals = intervals | calibration.calibrated(intervals)
    return figures | calibration.calibrated(figures) | {"intervals_95": intervals}


def _sizes(drops: pd.DataFrame, result: "Result") -> dict[str, Any]:
    if drops.empty:
        return {"count": 0}
    drops = independent = _weighted(drops)
    if result.source.is_movie and result.followed is None:
        # Sightings of one droplet are one piece of evidence, however often they are counted.
        by_droplet = drops.groupby(linked(drops, result.source, result.settings))
        independent = by_droplet.agg({"diameter_px": "median", "weight": "sum"})
    columns = independent.diameter_px.to_numpy(), independent.weight.to_numpy()
    figures, centres = _figures(drops), _figures(independent)
    intervals = {
        name: ends + figures[name] - centres[name]
        for name, ends in bootstrap(size_statistics, *columns).items()
    }
    return {"count": len(drops)} | _with_intervals(figures, intervals, result.calibration)


def notes(result: "Result") -> Iterator[str]:
    source, settings = result.source, result.settings
    yield from source.notes
    if result.kept.empty:
        filtered = " that passes the filters" if len(result.found) else ""
        yield f"no droplet was found{filtered}"
    if source.repeats:
        yield f"{source.repeats} of {source.frames} frames repeat the picture before them"
        if (settings.fps or source.calibration.fps) and not settings.fps_counts:
            yield (
                "times stay in frames until you say whether the rate counts all frames or distinct "
                "pictures (--fps-counts frames|pictures)"
            )
    stated, used = source.calibration.pixel_um, result.calibration.pixel_um
    if stated and used and abs(used / stated - 1) > 0.01:
        yield f"the pixel size of {used:g} µm overrides the input's own {stated:g} µm"
    yield from source.cautions
    if settings.region:
        yield "only droplets within the region count"
    if settings.threshold is not None and settings.method != "threshold":
        yield "the threshold is unused, since the method is not threshold"
    if settings.counting_line and result.followed and result.tracks.crossing_frame.isna().all():
        yield "no droplet crosses the counting line"
    if source.is_movie and not settings.track:
        yield "without tracking, a droplet counts once for every frame that shows it"


def summarise(result: "Result") -> dict[str, Any]:
    source, calibration, objects = result.source, result.calibration, _objects(result)
    counted, hosts = objects.counted, result.sightings[result.sightings.counted]
    sizes, unweighted = (
        _sizes(objects[counted], result),
        _figures(objects[counted].assign(weight=1.0)),
    )

    def sizes_of(chosen: pd.Series) -> dict[str, Any]:
        return sizes if chosen.equals(counted) else _sizes(objects[chosen], result)

    whole = objects.kind.where(~objects.border)
    summary = {
        "input": source.name,
        "read_as": "movie" if source.is_movie else "stills" if source.stills else "picture",
        "frames": source.frames,
        "repeated_frames": source.repeats,
        "length_unit": "um" if calibration.pixel_um else "px (uncalibrated)",
        "time_unit": "s" if calibration.fps else "frames (uncalibrated)",
        "pixel_size_um": calibration.pixel_um,
        "pixel_aspect": calibration.aspect,
        "fps": calibration.fps,
        **_tally(objects),
        "satellites_counted": result.settings.count_satellites,
        "sizes": sizes,
        "sizes_without_edge_correction": unweighted | calibration.calibrated(unweighted),
        "satellite_sizes": sizes_of(whole == SATELLITE),
        "sizes_with_satellites": sizes_of(are_drops(objects, satellites=True)),
        "sizes_with_inside": sizes_of(counted | (whole == CONTENT)),
        "outlines_by_inner_count": hosts.inner_count.value_counts().sort_index().to_dict(),
        "unfamiliar_outlines": int(hosts.unfamiliar.sum()),
        "added_by_hand": int(result.kept.added.sum()),
        "deleted_by_hand": int(result.found.deleted.sum()),
    }
    if source.stills:
        summary["stills"] = result.stills.to_dict("records")
    if (followed := result.followed) is not None:
        crossed = followed.tracks.dropna(subset="crossing_frame")
        flow = _with_intervals(*counting.flow(crossed), calibration)
        summary |= {
            "fleeting_tracks": int(followed.tracks.fleeting.sum()),
            "debris_tracks": int(followed.tracks.debris.sum()),
            "breakups": int((followed.events.event == "breakup").sum()),
            "coalescences": int((followed.events.event == "coalescence").sum()),
            "flow": {"counting_line": followed.line, "crossed": len(crossed)} | flow,
        }
    return summary | {
        "notes": list(notes(result)),
        "shape_model": {"name": result.settings.shape_model, "identity": result.model.identity},
        "version": version("napari-droptrack"),
    }
