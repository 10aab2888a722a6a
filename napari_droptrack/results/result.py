"""The droplets of one input, whether it is pictures or a 3-D field."""


class Result:
    """A result never changes: filters and corrections give a new one."""
