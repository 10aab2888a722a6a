"""Keep the names in a list apart."""

from collections.abc import Container
from itertools import count


def unused_name(name: str, taken: Container[str]) -> str:
    """Return the name, with a number after it if it is taken."""
    if name not in taken:
        return name
    numbered = (f"{name} ({number})" for number in count(2))
    return next(candidate for candidate in numbered if candidate not in taken)
