"""report.html: one page that needs no other file."""

import base64
import platform
from collections.abc import Mapping
from importlib import resources
from importlib.metadata import version

import jinja2
import pandas as pd

from napari_droptrack.results import wording
from napari_droptrack.results.pictures.result import PictureResult
from napari_droptrack.support.options import as_text

_PACKAGES = ("napari-droptrack", "torch", "numpy", "scipy", "pandas")


def page(result: PictureResult, figures: Mapping[str, bytes]) -> str:
    """`figures` are PNG files, by their captions."""
    summary = result.summary
    settings = result.settings
    calibration = {
        "µm per pixel": summary["pixel_size_um"],
        "frames of the file per s": summary["fps"],
    }
    calibration = {name: value and float(f"{value:.5g}") for name, value in calibration.items()}
    given = {name: as_text(value) for name, value in (vars(settings) | calibration).items()}
    versions = {name: version(name) for name in _PACKAGES} | {"Python": platform.python_version()}
    for name in ("segmenter", "contents_model", "shape_model"):
        versions |= {name: summary[name]["identity"]} if name in summary else {}
    shapes = ("spheres", "spheres or pancakes", "spheres, pancakes or slugs")
    template = resources.files(__package__).joinpath("templates/report.html").read_text("utf-8")
    return jinja2.Template(template, autoescape=True, trim_blocks=True).render(
        name=result.source.name,
        summary=summary,
        answer=wording.answer(summary),
        notes=wording.remarks(summary),
        figures={caption: base64.b64encode(png).decode() for caption, png in figures.items()},
        numbers=[
            wording.readable(summary),
            *([wording.per_still(summary)] if "stills" in summary else []),
        ],
        method=settings.method,
        corrected=result.population.weight.nunique() > 1,
        volumes=shapes[bool(settings.channel_depth) + bool(settings.channel_width)],
        settings=pd.DataFrame(
            [own for own in given.items() if own[1]], columns=["Setting", "Value"]
        ),
        versions=pd.DataFrame(versions.items(), columns=["Software or model", "Version"]),
    )
