"""Build summary.json for a result of pictures, and the table with a row for each still.

Figures are the reported numbers, such as d32. A census has two tables: `sightings`, with a row per
outline and frame, and `objects`, with a row per droplet however often it is seen.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from napari_droptrack.measures.assay.poisson import copies_per_droplet
from napari_droptrack.measures.population import DIAMETERS, size_statistics
from napari_droptrack.results.pictures.census import PictureCensus, with_edge_weights
from napari_droptrack.results.pictures.figures.assay import UM3_PER_UL
from napari_droptrack.results.pictures.figures.main import are_slugs, counts_by_kind
from napari_droptrack.results.pictures.findings import Findings
from napari_droptrack.results.pictures.movies.directions import Direction
from napari_droptrack.results.pictures.settings import AnalysisSettings
from napari_droptrack.results.pictures.source import Source


def build_summary(
    figures: dict[str, Any],
    census: PictureCensus,
    directions: Mapping[int, Direction],
    findings: Findings,
    settings: AnalysisSettings,
) -> dict[str, Any]:
    """Return the contents of summary.json. `figures` is nested, as in {"sizes": {"cv": 0.1}}."""
    source = findings.source
    calibration = source.calibrated(settings)
    summary: dict[str, Any] = {
        "read_as": "movie" if source.is_movie else "stills" if source.stills else "picture",
        "counted_frames": len(source.span(settings)),
        "repeated_frames": source.repeats,
        "length_unit": "um" if calibration.pixel_um else "px (uncalibrated)",
        "time_unit": "s" if calibration.fps else "frames (uncalibrated)",
        "pixel_size_um": calibration.pixel_um,
        "pixel_aspect": calibration.aspect,
        "fps": calibration.fps,
        "satellites_counted": settings.count_satellites,
        **figures,
        **_all_sizes(figures),
    }
    inner_counts = census.sightings.inner_count[census.sightings.counted]
    summary["outlines_by_inner_count"] = inner_counts.value_counts().sort_index().to_dict()
    if summary["count"]:
        summary["slugs"] = are_slugs(census.objects[census.objects.counted])
        contents = summary["contents"]  # whose intervals are documented under these keys
        contents["lambda_95"] = contents.pop("intervals_95")["lambda"]
        contents["shares_95"] = contents["shares"].pop("intervals_95")
    if census.assay is not None:
        summary["assay"] = {"channel": census.assay.channel, "cut": None} | figures.get("assay", {})
    if source.channels:
        summary |= {"channels": source.channels, "outlined_channel": source.outlined}
    if census.tracking is not None:
        summary["flow"]["counting_line"] = census.tracking.line
        for number in census.tracking.by_stream:
            stream = summary["flow"]["streams"][str(number)]
            stream["counting_line"] = census.tracking.lines[number]
            stream["direction"] = directions[number].name
    summary["shape_model"] = {"name": settings.shape_model, "identity": findings.model.identity}
    for name, identity in source.models.items():
        summary[name] = {"name": getattr(settings, name), "identity": identity}
    return summary


def _all_sizes(figures: dict[str, Any]) -> dict[str, Any]:
    """Return every documented group of sizes. A group with no figures repeats those of "sizes"."""
    sizes = figures.get("sizes", {})
    main = {"count": figures["count"]} | sizes
    values = {name: value for name, value in sizes.items() if name != "intervals_95"}
    return {
        "sizes": main,
        "sizes_without_edge_correction": figures.get("sizes_without_edge_correction", values),
        "satellite_sizes": {"count": figures["satellites"]} | figures.get("satellite_sizes", {}),
        "sizes_with_satellites": figures.get("sizes_with_satellites", main),
        "sizes_with_inside": figures.get("sizes_with_inside", main),
    }


def per_still(sightings: pd.DataFrame, source: Source, pixel_um: float | None) -> pd.DataFrame:
    """A row of counts and sizes, in pixels, for each picture of a folder."""
    starts = np.searchsorted(sightings.frame, range(source.frames + 1))
    rows = []
    for frame, file in enumerate(source.stills):
        outlines = sightings[starts[frame] : starts[frame + 1]]
        drops = with_edge_weights(outlines[outlines.counted])
        row: dict[str, Any] = {"file": file} | counts_by_kind(outlines)
        if len(drops):
            sizes = size_statistics(drops.diameter_px.to_numpy(), drops.weight.to_numpy())
            for name, value in sizes.items():
                row[f"{name}_px" if name in DIAMETERS else name] = value
        row |= drops.filter(["tension_mn_per_m", "contact_angle_deg"]).mean().to_dict()
        row["occupied"] = int((drops.inner_count > 0).sum())
        if "positive" in drops:
            is_positive, volumes = drops.positive.to_numpy(), drops.volume_px3.to_numpy()
            row["positive"] = int(is_positive.sum())
            row["lambda"] = copies_per_droplet(is_positive, volumes)[0] if len(drops) else np.nan
            if pixel_um:
                row["copies_per_ul"] = (
                    row["lambda"] / drops.volume_px3.mean() / pixel_um**3 * UM3_PER_UL
                )
        rows.append(row)
    return pd.DataFrame(rows)
