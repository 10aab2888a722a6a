"""Settings are frozen dataclasses. Forms, command options and saved records derive from them."""

import os
import re
import typing
from collections.abc import Iterator
from dataclasses import dataclass, field, fields, replace
from types import NoneType, UnionType
from typing import Any, Literal, NamedTuple, Self

from napari_droptrack.support.errors import InputError

_RULES: Any = {"allow_inf_nan": False, "coerce_numbers_to_str": True}

# The tags of a setting.
SEGMENTING = "segmenting"  # to change it, the input has to be analysed again
VIEWING = "viewing"  # it changes no table
PER_INPUT = "per input"  # it suits one input, and is not carried over to the next


def option(default: Any, help: str, *tags: str, **limits: float) -> Any:
    """A setting with its help text, its tags, and its limits: any of gt, ge, lt and le."""
    return field(default=default, metadata={"help": help, "tags": tags, "limits": limits})


class Option(NamedTuple):
    name: str
    kind: type  # of the value, when there is one
    choices: tuple[str, ...]
    default: Any
    help: str


@dataclass(frozen=True)
class Options:
    """Checks types and limits on creation, and converts text such as "3" where it can."""

    def __post_init__(self) -> None:
        from pydantic import Field, TypeAdapter, ValidationError  # too slow to load for --help

        for setting in fields(self):
            value = getattr(self, setting.name)
            value = os.fspath(value) if isinstance(value, os.PathLike) else value
            limits = Field(**setting.metadata["limits"])
            rule = typing.Annotated[setting.type, limits]  # type: ignore[name-defined]
            try:
                checked = TypeAdapter(rule, config=_RULES).validate_python(value)
            except ValidationError as error:
                raise InputError(
                    f"{setting.name} = {value!r}: {error.errors()[0]['msg']}"
                ) from None
            object.__setattr__(self, setting.name, checked)

    def changed(self, /, **changes: Any) -> Self:
        if unknown := set(changes) - set(vars(self)):
            raise InputError(f"there is no setting named {', '.join(sorted(unknown))}")
        return replace(self, **changes)

    def differences(self, other: Self) -> set[str]:
        return {name for name, value in vars(self).items() if value != getattr(other, name)}

    @classmethod
    def tagged(cls, tag: str) -> set[str]:
        return {setting.name for setting in fields(cls) if tag in setting.metadata["tags"]}

    @classmethod
    def describe(cls) -> Iterator[Option]:
        for setting in fields(cls):
            kind: Any = setting.type
            if typing.get_origin(kind) in (UnionType, typing.Union):
                (kind,) = set(typing.get_args(kind)) - {NoneType}
            choices = typing.get_args(kind) if typing.get_origin(kind) is Literal else ()
            kind = str if choices else typing.get_origin(kind) or kind
            yield Option(setting.name, kind, choices, setting.default, setting.metadata["help"])


def parse(option: Option, text: str) -> Any:
    """Typed text as a value for `Options` to check. Lists are "1,2,3", and points "y,x y,x"."""
    if not text.strip():
        return option.default
    if option.kind is not tuple:
        return text.strip()
    groups = [group.split(",") for group in re.sub(r"\s*,\s*", ",", text).split()]
    return groups[0] if len(groups) == 1 else groups


def as_text(value: Any) -> str:
    """The inverse of `parse`."""
    if isinstance(value, tuple):
        return (" " if isinstance(value[0], tuple) else ",").join(map(as_text, value))
    return (
        "" if value is None else str(value).removesuffix(".0" if isinstance(value, float) else "")
    )
