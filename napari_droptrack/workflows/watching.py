"""Follow the file of a simulation run (a case) as the solver writes it."""

import time
from collections.abc import Iterator
from pathlib import Path

from napari_droptrack.forecast.data.cases import Case
from napari_droptrack.io.cases.case_sets import CaseFile, read_with_roles
from napari_droptrack.support.errors import InputError

POLL_INTERVAL_S = 0.5
MIN_LINES_TO_REFUSE = 3  # with fewer lines, a file may only be waiting for its first whole step


def read_on_every_change(
    path: Path, columns: str | None, conditions: Path | None
) -> Iterator[Case | InputError]:
    """Yield the case now and after every change, or the error if the file cannot be read yet.

    Raises:
        InputError: If the file is missing, or has been written and is wrong from the start.
    """
    if path.is_dir():
        raise InputError(f"{path} is a folder; name the file of one run")
    has_read = False
    while True:
        file = CaseFile.snapshot(path, {})
        try:
            (listed,) = read_with_roles(path, columns, conditions)
        except InputError as error:
            if not has_read and len(path.read_bytes().splitlines()) >= MIN_LINES_TO_REFUSE:
                raise
            yield error
        else:
            has_read = True
            yield listed.case
        while not file.has_changed:
            time.sleep(POLL_INTERVAL_S)
