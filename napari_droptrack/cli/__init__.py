"""The `droptrack` command. Commands import their work when run, so that --help is quick."""

import logging
import sys

import typer

from napari_droptrack.cli import analysis, forecast, start, training
from napari_droptrack.cli.options import command_group
from napari_droptrack.cli.symbols import spell_out_symbols
from napari_droptrack.support.errors import AlreadyThere, user_message

app = command_group("Droplet shapes and mixer forecasts. With no command, opens napari.")
app.callback(invoke_without_command=True)(start.open_napari)
app.command()(start.demo)
app.command()(analysis.analyze)
app.command()(analysis.compare)
app.command()(analysis.volumes)
app.command()(analysis.case)
app.add_typer(forecast.app, name="forecast", no_args_is_help=True)
app.add_typer(training.shapes, name="shapes", no_args_is_help=True)
app.add_typer(training.segmenter, name="segmenter", no_args_is_help=True)
app.add_typer(training.contents, name="contents", no_args_is_help=True)


def main(arguments: list[str] | None = None) -> int:
    """Run a command, and return its exit status: 1 for a bad input, and 2 for a bad option."""
    spell_out_symbols()
    logging.getLogger("tifffile").addHandler(logging.NullHandler())  # we name any damage ourselves
    try:
        return app(arguments, "droptrack", standalone_mode=False) or 0
    except typer.TyperException as error:
        print(error.format_message(), file=sys.stderr)
        return 2
    except Exception as error:
        message = user_message(error)
        if message is None:  # a bug, whose traceback should show
            raise
        advice = "; use --overwrite to replace that" if isinstance(error, AlreadyThere) else ""
        print(f"error: {message}{advice}", file=sys.stderr)
        return 1
