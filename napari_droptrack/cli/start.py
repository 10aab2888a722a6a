"""`droptrack` with no command, which opens napari, and `droptrack demo`."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from napari_droptrack.cli.console import run_with_progress
from napari_droptrack.cli.options import Overwrite
from napari_droptrack.support.errors import InputError


def open_napari(context: typer.Context) -> None:
    if context.invoked_subcommand is not None:  # Typer calls this before every command too
        return
    has_display = os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    if sys.platform == "linux" and not has_display:
        raise InputError("there is no display for napari; try: droptrack demo --out droptrack-demo")
    try:
        from napari_droptrack.gui.launch import launch
    except ImportError as error:
        raise InputError(
            f'napari cannot start ({error}); for Qt, run in a clone: pip install ".[all]"'
        ) from None
    launch()


def demo(
    out: Annotated[Path, typer.Option(help="Folder for the results.")], overwrite: Overwrite = False
) -> None:
    """Analyse and forecast the synthetic samples. Needs no display."""
    from napari_droptrack.workflows.demo import demo_steps

    lines = run_with_progress(demo_steps(out, overwrite))
    print(*lines, f"All samples are synthetic. Results are in {out}", sep="\n")
