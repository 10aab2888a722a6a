"""A result's tables, as CSV files."""

from pathlib import Path

import numpy as np
import pandas as pd

from napari_droptrack.io.files import write_csv
from napari_droptrack.results.pictures.result import PictureResult
from napari_droptrack.shape import fourier

TABLES = ("droplets.csv", "descriptors.csv", "tracks.csv", "events.csv", "stills.csv")
BATCH = 2000  # rows of descriptors


def write_tables(result: PictureResult, folder: Path) -> None:
    write_csv(result.table, folder / "droplets.csv")
    _write_descriptors(result, folder / "descriptors.csv")
    if result.census.tracking is not None:
        write_csv(result.tracks, folder / "tracks.csv")
        write_csv(result.events, folder / "events.csv")
    if result.source.stills:
        write_csv(result.stills, folder / "stills.csv")


def _write_descriptors(result: PictureResult, path: Path) -> None:
    orders = fourier.orders(result.settings.harmonics)
    names = [f"c{n}_{part}_px" for n in orders for part in ("re", "im")]
    for start in range(0, max(len(result.sightings), 1), BATCH):
        rows = slice(start, start + BATCH)
        values = np.ascontiguousarray(result.descriptors(rows)).view(float).round(4)
        table = pd.DataFrame(values, result.sightings.droplet[rows], names)
        table.to_csv(path, mode="a", header=start == 0)
