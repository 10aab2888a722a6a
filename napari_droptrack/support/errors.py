"""The one error that users are meant to read."""


class InputError(ValueError):
    """Something given cannot be used. The message names it and says why."""


class MissingExtra(InputError):  # noqa: N818
    def __init__(self, extra: str) -> None:
        super().__init__(f'needs the "{extra}" extra: in a clone, run pip install ".[{extra}]"')


class UnclearAxes(InputError):  # noqa: N818 - reads as the question that it is
    """The user has to say which axis is time, or which channel or plane to use."""
