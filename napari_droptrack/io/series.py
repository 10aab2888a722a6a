"""Choose among the series of a file, such as the positions of a microscope's stage."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from napari_droptrack.support.names import index_of, listed


class ChosenSeries(NamedTuple):
    number: int
    name: str  # for the input: that of the file, and that of the series if it has several
    notes: list[str]


def choose_series(path: Path, names: Sequence[str], wanted: int | str | None) -> ChosenSeries:
    """The series that is wanted, or else the first, with a note on the others."""
    if len(names) < 2:
        return ChosenSeries(0, path.name, [])
    number = index_of(0 if wanted is None else wanted, names, "series")
    note = (
        f"only the first of {len(names)} image series was read; set series to one of "
        f"{listed(names)}"
    )
    return ChosenSeries(number, f"{path.stem}: {names[number]}", [note] if wanted is None else [])
