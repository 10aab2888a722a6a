"""Pictures and movies as the job of a campaign, which ends with their comparison."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

from napari_droptrack.io.files import plain
from napari_droptrack.io.pictures.recordings import files_of
from napari_droptrack.io.projects import load_project
from napari_droptrack.plots import figures
from napari_droptrack.results import wording
from napari_droptrack.results.pictures.settings import AnalysisSettings
from napari_droptrack.results.study import Entry, Study
from napari_droptrack.support.errors import InputError
from napari_droptrack.support.progress import Mapper, Progress, Work
from napari_droptrack.workflows import campaign
from napari_droptrack.workflows.analysis import analysing
from napari_droptrack.workflows.campaign import Basis, Outcome, Summary
from napari_droptrack.workflows.comparing import FILES, Conditions, export_comparison, matched
from napari_droptrack.workflows.export import PROJECT, Extras, exporting


class PictureJob(NamedTuple):
    settings: AnalysisSettings = AnalysisSettings()
    extras: Extras = Extras()

    def files(self, folder: Path) -> Sequence[str]:
        return self.extras.files(folder)

    def basis(self, path: Path) -> Basis:
        settings = self.settings
        choices = {"settings": plain(asdict(settings)), "choice of exports": self.extras}
        models = (settings.shape_model, settings.segmenter, settings.contents_model)
        return Basis(files_of(path), choices, [*map(Path, models)])

    def work(self, path: Path, folder: Path, overwrite: bool, record: Summary) -> Work[Summary]:
        result = yield from analysing(path, self.settings)
        yield from exporting(result, folder, overwrite, self.extras, record)
        return result.summary

    def headline(self, summary: Summary) -> str:
        return wording.headline(summary)


def running(
    job: PictureJob,
    paths: Sequence[Path],
    out: Path,
    overwrite: bool,
    mapper: Mapper = map,
    conditions: Conditions | None = None,
) -> Work[tuple[list[Outcome], Study]]:
    plan = campaign.planned(job, paths, out, overwrite, FILES)
    inputs = {folder.name: path.name for path, folder in plan}
    rows = matched(conditions, inputs) if conditions else {}
    outcomes = yield from campaign.running(job, plan, overwrite, mapper)
    entries: list[Entry] = []
    for outcome in outcomes:
        yield Progress("Comparing", len(entries), len(plan))
        entries.append(_entry(out / outcome.name, outcome.error))
    formats = figures.FORMATS if "figures" in job.extras.also else ["png"]
    export_comparison(study := Study(entries, rows), out, True, None, job.extras.style, formats)
    return outcomes, study


def _entry(folder: Path, failure: str | None) -> Entry:
    try:
        if failure is None:
            return Entry.of(folder.name, load_project(folder / PROJECT))
    except InputError as error:  # of a resumed input, whose project has gone since
        failure = str(error)
    return Entry.failed(folder.name, failure)
