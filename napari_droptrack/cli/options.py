"""Declare commands with Typer: the options that many share, and an option for each setting."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from napari_droptrack.support.options import Option, Options, as_text, parse

Command = Callable[..., None]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace existing results.")]
Workers = Annotated[int, typer.Option(min=1, help="Local processes to share the work.")]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler to use.")]
SettingsFile = Annotated[
    Path | None, typer.Option("--settings", help="Saved settings. Other options override them.")
]


def command_group(help: str) -> typer.Typer:
    return typer.Typer(
        help=help,
        context_settings={"help_option_names": ["--help", "-h"]},
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )


def with_options(*settings_classes: type[Options]) -> Callable[[Command], Command]:
    """Give a command an option for each field of these dataclasses of settings.

        @with_options(FigureStyle)
        def compare(changes: dict[str, Any], out: Path) -> None: ...

    With `--bins 20`, that command is called with `changes={"bins": 20}`. Typer takes the options
    from a function's signature, so the wrapper's has a parameter per setting in place of `changes`.
    """
    settings = [setting for group in settings_classes for setting in group.describe()]

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def wrapper(**arguments: Any) -> None:
            changes = {}
            for setting in settings:
                value = arguments.pop(setting.name)
                if isinstance(value, str):
                    changes[setting.name] = parse(setting, value)
                elif value is not None:
                    changes[setting.name] = value
            command(changes=changes, **arguments)

        declared = dict(inspect.signature(command).parameters)
        del declared["changes"]
        parameters = [*declared.values(), *map(_as_parameter, settings)]
        wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return wrapper

    return decorate


def _as_parameter(setting: Option) -> inspect.Parameter:
    """Return the parameter for a setting. It defaults to None, which means "not given"."""
    value_type: Any = setting.kind
    if setting.choices:
        value_type = Literal[setting.choices]
    elif setting.kind is tuple:
        value_type = str  # such as "1,2,3", which `parse` splits
    help_text = setting.help
    if setting.default is not None:
        help_text += f" Default: {as_text(setting.default)}."
    annotation: Any = Annotated[value_type | None, typer.Option(help=help_text)]
    return inspect.Parameter(
        setting.name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )


def saved_settings(settings_class: type[Options], file: Path | None) -> dict[str, Any]:
    """Return the values in the file given with --settings, or {} if none was given."""
    from napari_droptrack.io.files import read_settings

    return read_settings(file, settings_class) if file else {}
