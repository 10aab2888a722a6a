"""Loss curves."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.axes import Axes

from napari_droptrack.plots.figures import BLUE, ORANGE, legend
from napari_droptrack.support.progress import Progress


def losses(axes: Axes, history: Sequence[Progress]) -> pd.DataFrame:
    """A curve for each stage, since each trains a network of its own."""
    table = pd.DataFrame(history, columns=Progress._fields)
    for index, (_, stage) in enumerate(table.groupby("stage", sort=False)):
        for column, name, colour in (
            ("loss", "training", BLUE),
            ("validation_loss", "held out", ORANGE),
        ):
            if len(known := stage.dropna(subset=column)):
                steps = known.done - stage.done.iloc[0]
                axes.semilogy(
                    steps,
                    known[column],
                    color=colour,
                    alpha=0.45 if index else 1,
                    label=None if index else name,
                )
    axes.set(xlabel="progress", ylabel="loss")
    legend(axes)
    return table.drop(columns=["total", "finished"])
