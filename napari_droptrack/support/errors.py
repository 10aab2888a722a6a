"""The one error that users are meant to read, and words for the others that they can mend."""

import re


class InputError(ValueError):
    """Something given cannot be used. The message names it and says why."""


class MissingExtra(InputError):  # noqa: N818
    def __init__(self, extra: str) -> None:
        super().__init__(f'needs the "{extra}" extra: in a clone, run pip install ".[{extra}]"')


class UnclearAxes(InputError):  # noqa: N818 - reads as the question that it is
    """The user has to say which axis is time, or which channel or plane to use."""


class AlreadyThere(InputError):  # noqa: N818
    """Results would be replaced. Each door has its own way to allow that."""


def expected(error: Exception) -> str | None:
    """The message for a failure that is no fault of the program's."""
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, OSError):
        return f"{error.filename or 'output'}: {error.strerror or error}"
    # torch reports it as a RuntimeError, on the CPU and on a GPU.
    if isinstance(error, MemoryError) or re.search(
        "can't allocate memory|out of memory", str(error)
    ):
        return "there is not enough memory; close other programs, or give a smaller input"
    return None
