"""Label the axes that forecast plots share: time, drop size, and a feature.

A feature is one of the series that are forecast, such as the drop count or a size bin's share.
"""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullFormatter

from napari_droptrack.forecast import wording
from napari_droptrack.forecast.data.features import Features
from napari_droptrack.plots.figures import escape_text


def _format_label(name: str, unit: str) -> str:
    return escape_text(f"{name} ({unit})" if unit else name)


def label_time(axes: Axes, features: Features) -> None:
    unit = features.unit("time")
    axes.set_xlabel("step" if unit == "step" else _format_label("time", unit))


def label_feature(axes: Axes, features: Features, feature: str, prefix: str = "") -> None:
    """Label the y axis in a unit that suits the data, which must therefore be drawn first."""
    magnitude = np.abs(axes.get_ylim()).max()
    factor, unit = wording.convenient_unit(magnitude, features.unit(feature))
    if feature in features.shares:
        factor, unit = 100, "%"
    axes.yaxis.set_major_formatter(lambda value, _: f"{factor * value:,.6g}")
    axes.set_ylabel(_format_label(prefix + wording.feature_name(features, feature), unit))


def label_sizes(axes: Axes, features: Features) -> None:
    """Label a size histogram: by diameter on a log axis, or by bin if the diameters are unknown."""
    axes.yaxis.set_major_formatter(lambda value, _: f"{100 * value:.3g}")
    axes.set_ylabel(f"share of {features.shares_of} (%)")
    if features.diameters is None:
        axes.set_xticks(np.arange(len(features.shares)) + 1)
        axes.set_xlabel("size bin, small to large")
        return
    factor, unit = wording.convenient_unit(np.median(features.diameters), features.diameter_unit)
    decades = np.ptp(np.log10(features.diameters))
    axes.set_xscale("log")
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if decades < 2 else (1,)))
    axes.xaxis.set_major_formatter(lambda value, _: f"{factor * value:,.4g}")
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.set_xlabel(_format_label("diameter", unit))
