"""Write the drops of 3-D fields into a folder: one run, or many as the job of a campaign."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from napari_droptrack.io.cases.case_sets import MOVIE_CASE
from napari_droptrack.io.cases.series import write_case
from napari_droptrack.io.fields.sources import files_of
from napari_droptrack.io.files import plain, write_csv, write_json
from napari_droptrack.io.writing import PathLike, filling
from napari_droptrack.plots import dispersions, figures
from napari_droptrack.results.fields import result
from napari_droptrack.results.fields.result import Dispersion
from napari_droptrack.shape import spherical
from napari_droptrack.support.progress import Progress, Work
from napari_droptrack.volumes.settings import VolumeSettings
from napari_droptrack.workflows.campaign import Basis, Summary
from napari_droptrack.workflows.volumes import analysing_volume

FILES = (
    *("drops.csv", "descriptors.csv", "events.csv", MOVIE_CASE),
    *("course.png", "settings.json", "summary.json"),
)


def export_drops(
    drops: Dispersion, folder: PathLike, overwrite: bool = False, record: Summary | None = None
) -> None:
    """Write the files that `droptrack volumes` writes. Either all of them arrive, or none.

    Args:
        drops: From `analyze_volume`.
        folder: Where. It is made if need be.
        overwrite: Whether earlier results there may be replaced.
        record: More entries for summary.json.
    """
    names = [f"c_{n}_{m}" for n in range(spherical.DEGREE + 1) for m in range(-n, n + 1)]
    with filling(folder, FILES, overwrite) as scratch:
        write_csv(drops.table, scratch / "drops.csv")
        descriptors = pd.DataFrame(drops.descriptors, drops.table.droplet, names)
        descriptors.to_csv(scratch / "descriptors.csv", float_format="%.5f")
        write_csv(drops.events, scratch / "events.csv")
        write_case(drops.case, scratch / MOVIE_CASE)
        figures.save(partial(dispersions.course, drops=drops), scratch / "course.png")
        write_json(asdict(drops.settings), scratch / "settings.json")
        write_json(drops.summary | (record or {}), scratch / "summary.json")


class FieldJob(NamedTuple):
    settings: VolumeSettings

    def files(self, folder: Path) -> Sequence[str]:
        return FILES

    def basis(self, path: Path) -> Basis:
        return Basis(files_of(path), {"settings": plain(asdict(self.settings))})

    def work(self, path: Path, folder: Path, overwrite: bool, record: Summary) -> Work[Summary]:
        drops = yield from analysing_volume(path, self.settings)
        yield Progress("Writing", 0, 0)
        export_drops(drops, folder, overwrite, record)
        return drops.summary

    def headline(self, summary: Summary) -> str:
        return result.headline(summary)
