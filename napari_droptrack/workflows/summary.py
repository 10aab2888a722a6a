"""The figures of a whole picture or movie: summary.json."""

from collections.abc import Iterator
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from napari_droptrack.measures.population import bootstrap, size_statistics
from napari_droptrack.outlines.calibration import Calibration
from napari_droptrack.tracking import counting

if TYPE_CHECKING:
    from napari_droptrack.workflows.result import Result


def _droplets(result: "Result") -> pd.DataFrame:
    """A row per droplet, with `border`, `inside` and `weight`."""
    if result.followed is None:
        table, carried = result.kept.assign(inside=result.kept.inside.notna()), False
    else:
        table = result.followed.real
        whole = table[~table.border & ~table.inside]
        carried = (whole.travel_px > whole.diameter_px).mean() > 0.5
    # A large drop is less likely to fit whole in a picture, unless a flow carries most through.
    return table.assign(weight=1.0 if carried else 1 / table.fit_chance)


def population(result: "Result") -> pd.DataFrame:
    droplets = _droplets(result)
    return droplets[~droplets.border & ~droplets.inside]


def _with_intervals(
    figures: dict[str, float], intervals: dict[str, np.ndarray], calibration: Calibration
) -> dict[str, Any]:
    intervals = intervals | calibration.calibrated(intervals)
    return figures | calibration.calibrated(figures) | {"intervals_95": intervals}


def _sizes(droplets: pd.DataFrame, calibration: Calibration) -> dict[str, Any]:
    if droplets.empty:
        return {"count": 0}
    columns = droplets.diameter_px.to_numpy(), droplets.weight.to_numpy()
    figures, intervals = size_statistics(*columns), bootstrap(size_statistics, *columns)
    return {"count": len(droplets)} | _with_intervals(figures, intervals, calibration)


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
    if settings.region:
        yield "only droplets within the region count"
    if settings.threshold is not None and settings.method != "threshold":
        yield "the threshold is unused, since the method is not threshold"
    if settings.counting_line and result.followed and result.tracks.crossing_frame.isna().all():
        yield "no droplet crosses the counting line"
    if source.is_movie and not settings.track:
        yield "without tracking, a droplet counts once for every frame that shows it"


def summarise(result: "Result") -> dict[str, Any]:
    source, calibration, droplets = result.source, result.calibration, _droplets(result)
    whole = droplets[~droplets.border]
    main, hosts = whole[~whole.inside], result.kept[result.kept.inside.isna() & ~result.kept.border]
    sizes = _sizes(main, calibration)
    unweighted = (
        size_statistics(main.diameter_px.to_numpy(), np.ones(len(main))) if len(main) else {}
    )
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
        "count": len(main),
        "cut_by_edge": int(droplets.border.sum()),
        "inside_others": len(whole) - len(main),
        "sizes": sizes,
        "sizes_without_edge_correction": unweighted | calibration.calibrated(unweighted),
        "sizes_with_inside": sizes if len(whole) == len(main) else _sizes(whole, calibration),
        "outlines_by_inner_count": hosts.inner_count.value_counts().sort_index().to_dict(),
        "unfamiliar_outlines": int(hosts.unfamiliar.sum()),
        "added_by_hand": int(result.kept.added.sum()),
        "deleted_by_hand": int(result.found.deleted.sum()),
    }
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
