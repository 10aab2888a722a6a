"""What the commands share: options from settings, progress and notes."""

import codecs
import functools
import gc
import inspect
import io
import re
import sys
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from napari_droptrack.support import options
from napari_droptrack.support.options import Options
from napari_droptrack.support.progress import Running, T, Work

Command = Callable[..., None]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace existing results.")]
Workers = Annotated[int, typer.Option(min=1, help="Local processes to share the work.")]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler to use.")]
SettingsFile = Annotated[
    Path | None, typer.Option("--settings", help="Saved settings. Other options override them.")
]
_POWERS = "⁰¹²³⁴⁵⁶⁷⁸⁹⁻"
_SYMBOLS = str.maketrans({"μ": "u", "×": "x", "−": "-", "–": "-", "±": "+-", "·": "*", "°": "deg"})


def application(help: str) -> typer.Typer:
    return typer.Typer(
        help=help,
        context_settings={"help_option_names": ["--help", "-h"]},
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )


def spell_out_symbols() -> None:
    """Where the console's encoding lacks µ or ×10⁻⁶, print u and x10^-6."""
    codecs.register_error("spelled", _spelled)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="spelled")


def _spelled(error: Any) -> tuple[str, int]:
    """Spell in ASCII what a stream cannot encode. This is a `codecs` error handler."""
    text = error.object[error.start : error.end]
    text = re.sub(f"[{_POWERS}]+", r"^\g<0>", text)
    if error.object[error.start - 1 : error.start] in tuple(_POWERS):  # the power began earlier
        text = text.removeprefix("^")
    text = unicodedata.normalize("NFKD", text).translate(_SYMBOLS)
    text = "".join(sign for sign in text if not unicodedata.combining(sign))
    return text.encode("ascii", "backslashreplace").decode(), error.end


def with_options(*kinds: type[Options]) -> Callable[[Command], Command]:
    """Give a command an option per setting. It gets those that the user set as `changes`."""
    described = [option for kind in kinds for option in kind.describe()]

    def as_parameter(option: options.Option) -> inspect.Parameter:
        shown = "" if option.default is None else f" Default: {options.as_text(option.default)}."
        value: Any = Literal[option.choices] if option.choices else option.kind
        optional = (str if value is tuple else value) | None
        annotation: Any = Annotated[optional, typer.Option(help=option.help + shown)]
        return inspect.Parameter(
            option.name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
        )

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def run(**given: Any) -> None:
            changes = {
                option.name: options.parse(option, value) if isinstance(value, str) else value
                for option in described
                if (value := given.pop(option.name)) is not None
            }
            command(changes=changes, **given)

        declared = dict(inspect.signature(command).parameters)
        del declared["changes"]
        parameters = [*declared.values(), *map(as_parameter, described)]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return decorate


@contextmanager
def importing() -> Iterator[None]:
    """Pause the garbage collector during imports, and exempt their objects from it afterwards.

    It would otherwise spend a second on scanning torch's objects.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def saved_settings(kind: type[Options], file: Path | None) -> dict[str, Any]:
    from napari_droptrack.io.files import read_settings

    return read_settings(file, kind) if file else {}


def follow(work: Work[T]) -> T:
    """Run a job and return its result. Show a bar on a terminal, and print each finished input."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with (
        Progress(console=console, transient=True, disable=not console.is_terminal) as bar,
        closing(work),
    ):
        task = bar.add_task("Starting", total=None)
        for step in (running := Running(work)):
            bar.update(task, description=step.stage, completed=step.done, total=step.total)
            if step.finished:
                print(f"[{step.done}/{step.total}] {step.finished}", flush=True)
    return running.result


def warn(text: str) -> None:
    print(text, file=sys.stderr)
