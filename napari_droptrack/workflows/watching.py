"""Follow a run's file as the solver writes it."""

import time
from collections.abc import Iterator
from pathlib import Path

from napari_droptrack.forecast.data.cases import Case
from napari_droptrack.io.cases.case_sets import CaseFile, read_roles
from napari_droptrack.support.errors import InputError

INTERVAL = 0.5  # s between looks at the file
FEWEST_LINES = 3  # a header, a step, and perhaps half of the next


def versions(
    path: Path, columns: str | None, conditions: Path | None
) -> Iterator[Case | InputError]:
    """The case now, and after every change for ever. A file that will not read gives the reason.

    Raises:
        InputError: If the file is missing, or has been written and is wrong from the start.
    """
    if path.is_dir():
        raise InputError(f"{path} is a folder; name the file of one run")
    has_read = False
    while True:
        file = CaseFile.now(path, {})
        try:
            (listed,) = read_roles(path, columns, conditions)
        except InputError as error:
            if not has_read and len(path.read_bytes().splitlines()) >= FEWEST_LINES:
                raise
            yield error
        else:
            has_read = True
            yield listed.case
        while not file.has_changed:
            time.sleep(INTERVAL)
