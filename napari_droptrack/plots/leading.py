"""Choose the one plot that says most about a result."""

from functools import partial
from typing import TYPE_CHECKING, cast

from napari_droptrack.plots import droplets, physics
from napari_droptrack.plots.figures import Plot
from napari_droptrack.plots.style import FigureStyle
from napari_droptrack.results import wording
from napari_droptrack.results.result import Result

if TYPE_CHECKING:
    from napari_droptrack.results.pictures.result import PictureResult


def leading_plot(result: Result, style: FigureStyle) -> Plot:
    """The distribution of sizes, unless the drops are there for the physics of their shapes."""
    if "physics" in result.summary:
        pictures = cast("PictureResult", result)
        if wording.are_all_attached(result):
            if result.source.is_movie:
                return partial(physics.over_time, result=pictures)
            if len(rows := physics.fitted_rows(pictures)):
                return partial(physics.residuals, result=pictures, row=rows[0])
        elif result.summary["count"] == 1 and (tracks := physics.tracks_with_course(pictures)):
            return partial(physics.deformation, result=pictures, track=tracks[0])
    return partial(droplets.sizes, result=result, style=style)
