"""The options and inputs that the `droptrack forecast` commands share.

A case is one simulation run. Heavy modules are imported inside the functions, so that `--help` is
quick.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from napari_droptrack.cli.console import faster_imports, warn
from napari_droptrack.cli.options import saved_settings
from napari_droptrack.forecast import settings
from napari_droptrack.forecast.settings import ForecastSettings, preset
from napari_droptrack.support.errors import InputError

if TYPE_CHECKING:
    from napari_droptrack.forecast.data.cases import Case
    from napari_droptrack.forecast.model import Forecaster
    from napari_droptrack.forecast.results import Forecast

Cases = Annotated[list[Path], typer.Argument(help="Case files, or folders of them.")]
ModelFile = Annotated[Path, typer.Argument(help="A file from 'forecast train'.")]
OutFolder = Annotated[Path, typer.Option(help="Folder for the results.")]
Validation = Annotated[list[Path] | None, typer.Option(help="Validation cases. May be repeated.")]
Preset = Annotated[
    Literal["static", "stirred"] | None,
    typer.Option("--preset", help="The paper's set-up for a mixer."),
]
Columns = Annotated[
    str | None,
    typer.Option(help="What the columns hold, as in time=2,volume=4,geometry=axisymmetric."),
]
Conditions = Annotated[Path | None, typer.Option(help="Operating conditions, with a row per case.")]
Level = Annotated[
    float, typer.Option(help="The share of outcomes that the prediction interval should hold.")
]
Format = Annotated[Literal["png", "svg", "pdf"], typer.Option(help="File type of the plots.")]
Until = Annotated[
    int | None,
    typer.Option(help="Last step. Default: the usual end of the training cases."),
]
Tolerance = Annotated[
    str,
    typer.Option(
        help="How well the end must be known to stop a run: 0.1 or 10% of it, or by quantity, as "
        "in 10%,d32=3%,ND=any."
    ),
]
Average = Annotated[
    str | None,
    typer.Option(
        help="Take the end as a mean: of so many last steps, or 'settled' for all those after the "
        "training cases have settled."
    ),
]
DEFAULT_TOLERANCE = str(settings.DEFAULT_TOLERANCE)


def merge_settings(
    mixer: str | None, file: Path | None, changes: dict[str, Any]
) -> ForecastSettings:
    """Return the settings of any preset, overridden by a settings file and then by options."""
    given = saved_settings(ForecastSettings, file) | changes
    architecture = given.get("model", ForecastSettings.model)  # such as "lstm-fc"
    base = preset(mixer, architecture) if mixer else ForecastSettings()
    return base.changed(**given)


def check_folder(out: Path, overwrite: bool, inputs: Iterable[Path]) -> None:
    """Raise an InputError now, before any long work, if the results cannot be written to `out`."""
    from napari_droptrack.io.writing import check_destination
    from napari_droptrack.workflows.reports import FILES

    check_destination(out, FILES, overwrite, inputs)


def load_model(path: Path) -> "Forecaster":
    with faster_imports():
        from napari_droptrack.io.models.forecaster import load_forecaster

    return load_forecaster(path)


def load_model_and_cases(
    model_file: Path, paths: list[Path], columns: str | None, conditions: Path | None
) -> tuple["Forecaster", list["Case"]]:
    """Load a forecaster, and read the cases that it is to forecast.

    Of a folder that is split into train/ and test/, only the cases in test/ are forecast.
    """
    from napari_droptrack import samples
    from napari_droptrack.io.cases.case_sets import read_split

    forecaster = load_model(model_file)
    role_of_unsplit_cases = "test"
    cases = read_split(paths, role_of_unsplit_cases, columns, conditions).test
    if not cases:
        raise InputError(f"{paths[0]} holds train/ but no test/; name the cases to forecast")
    samples.check_demo_model_use(forecaster.record, [case.name for case in cases])
    return forecaster, cases


def print_notes(notes: Iterable[str]) -> None:
    for note in notes:
        warn(f"note: {note}")


def notes_and_cautions(forecasts: Iterable["Forecast"]) -> list[str]:
    """Return a line to print for each note and each caution of these forecasts."""
    lines = []
    for forecast in forecasts:
        lines += [f"note: {forecast.case}: {text}" for text in forecast.notes]
        lines += [f"caution: {forecast.case}: {text}" for text in forecast.cautions]
    return lines


def print_closing_lines(forecasts: Iterable["Forecast"], out: Path) -> None:
    for remark in dict.fromkeys(notes_and_cautions(forecasts)):  # each only once
        warn(remark)
    print(f"Results are in {out}")
