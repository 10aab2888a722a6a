"""The one error that users are meant to read."""


class InputError(ValueError):
    """Something given cannot be used. The message names it and says why."""


class UnclearAxes(InputError):  # noqa: N818 - reads as the question that it is
    """The user has to say which axis is time, or which channel or plane to use."""
