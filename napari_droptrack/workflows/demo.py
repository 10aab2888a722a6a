"""Both jobs on the synthetic samples."""

from pathlib import Path

from napari_droptrack import samples
from napari_droptrack.forecast.evaluation import evaluating
from napari_droptrack.io.case_sets import read_cases
from napari_droptrack.io.files import check_folder_free
from napari_droptrack.io.models import load_forecaster
from napari_droptrack.progress import Work
from napari_droptrack.workflows import campaign, export, forecasting
from napari_droptrack.workflows.settings import AnalysisSettings


def demonstrating(out: Path, overwrite: bool) -> Work[list[str]]:
    """Returns a line on each sample."""
    for name in samples.PICTURES:
        check_folder_free(out / name, export.FILES, overwrite)
    for name in samples.MIXERS:
        check_folder_free(out / name, forecasting.FILES, overwrite)
    lines = []
    for name, sample in samples.PICTURES.items():
        settings = AnalysisSettings()
        summary = yield from campaign.analysing_into(sample, out / name, settings, overwrite)
        sizes = summary["sizes"]
        lines.append(f"{name}: {sizes['count']} droplets, d32 {sizes['d32_um']:.1f} µm")
    for name, folder in samples.MIXERS.items():
        model = load_forecaster(folder / samples.FORECASTER)
        evaluation = yield from evaluating(model, read_cases(folder / "test"))
        forecasting.write_evaluation(evaluation, out / name, overwrite)
        count = evaluation.metrics.set_index(["method", "feature"]).rmse
        lines.append(
            f"{name} mixer: drop count off by {count['model', 'ND']:.1f} drops (RMSE), "
            f"where the mean case is off by {count['mean case', 'ND']:.1f}"
        )
    return lines
