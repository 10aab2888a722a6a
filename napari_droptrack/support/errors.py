"""The errors that users are meant to read and can put right."""

import re


class InputError(ValueError):
    """An input or a setting cannot be used. The message names it and says why."""


class MissingExtra(InputError):  # noqa: N818
    """An optional dependency is not installed."""

    def __init__(self, extra: str) -> None:
        super().__init__(f'needs the "{extra}" extra: in a clone, run pip install ".[{extra}]"')


class UnclearAxes(InputError):  # noqa: N818
    """The user has to say which axis is time, or which channel or plane to use."""


class AlreadyThere(InputError):  # noqa: N818
    """Earlier results would be replaced, and the user has not allowed that."""


def user_message(error: Exception) -> str | None:
    """Return a message for a failure that the user can put right, or None if it is a bug."""
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, OSError):
        return f"{error.filename or 'output'}: {error.strerror or error}"
    # torch reports a lack of memory as a RuntimeError, on the CPU and on a GPU.
    torch_lacks_memory = re.search("can't allocate memory|out of memory", str(error))
    if isinstance(error, MemoryError) or torch_lacks_memory:
        return "there is not enough memory; close other programs, or give a smaller input"
    return None
