"""Channels as layers, series as inputs, and curves that are linked to the picture."""

import numpy as np
import pytest
import tifffile
from pytest import approx

from napari_droptrack.gui.contributions import analyse_selected
from napari_droptrack.gui.shapes.tabs import contents, plotting
from napari_droptrack.simulate import lapses

PLACES = lapses.lattice(3, 4, 40, 2)
ONSETS = np.full((2, 12), np.inf)
ONSETS[0, [1, 6, 8]], ONSETS[1, [6, 11]] = [2, 3, 4], 3


@pytest.fixture(scope="module")
def movie():
    levels = np.stack([lapses.logistic_levels(7, onsets, 0.5) for onsets in ONSETS], axis=1)
    return lapses.time_lapse(np.array([PLACES] * 7), np.full((7, 12), 15.0), levels, (150, 225))


def write(path, *series):
    with tifffile.TiffWriter(path) as file:
        for pixels in series:
            metadata = {"axes": "TCYX", "Channel": {"Name": ["BF", "GFP", "mCherry"]}}
            file.write(pixels, photometric="minisblack", metadata=metadata)
    return path


def test_a_time_lapse_from_its_file_to_a_picked_curve(viewer, shapes, movie, tmp_path):
    shapes.open(write(tmp_path / "a.ome.tif", movie), wait=True)
    shown = [(layer.name, layer.colormap.name, layer.visible) for layer in viewer.layers]
    names = [f"a.ome.tif {name}" for name in ("BF", "GFP", "mCherry")]
    assert shown == list(zip(names, ["gray", "green", "red"], [True] * 3, strict=True))
    shapes.run(wait=True)
    assert (shapes.input.count(), shapes.result.source.outlined) == (1, "BF")

    shapes.show_panel(shapes.measures)
    assert shapes.measures.view.currentText() == plotting.CURVES
    table = shapes.result.table
    earliest = table.loc[table.query("frame == 2").signal.idxmax()]
    shapes.measures.curves.pick(2, earliest.signal)
    assert shapes.space.require_selection()[["track", "frame"]].to_numpy().tolist() == [
        [earliest.track, 0]
    ]
    shapes.measures.curves.pick(2, earliest.signal, at_that_time=True)
    assert (shapes.space.state.selected.tolist(), shapes.space.frame) == ([earliest.droplet], 2)
    assert (earliest.y_px, earliest.x_px) == approx(PLACES[1], abs=0.5)
    curve = table.signal[table.track == earliest.track]
    assert shapes.measures.canvas.axes.lines[-1].get_ydata() == approx(curve)

    shapes.show_panel(shapes.contents)
    assert shapes.contents.view.currentText() == contents.CLASSES
    assert "1 in both" in [
        text.get_text() for text in shapes.contents.canvas.figure.legends[0].texts
    ]

    shapes.outlined.setCurrentText("GFP")
    shapes.outlined.activated.emit(shapes.outlined.currentIndex())
    shapes.run(wait=True)
    assert shapes.result.source.outlined == "GFP"


def test_each_series_is_an_input_and_shows_only_its_own_channels(viewer, shapes, movie, tmp_path):
    shapes.open(write(tmp_path / "a.ome.tif", movie[-1:], movie[-1:, [0, 2, 1]]), wait=True)
    assert [layer.visible for layer in viewer.layers] == [True] * 3 + [False] * 3
    shapes.run_all(wait=True)
    found = [(r.settings.series, r.summary["assay"]["positive"]) for r in shapes.results.values()]
    assert found == [(0, 3), (1, 2)]


def test_the_users_own_layers_as_channels(viewer, shapes, movie, qtbot):
    viewer.add_image(movie[-1, :2], channel_axis=0, name=["cells", "dye"])
    viewer.add_image(movie[-1, 2], name="well_RFP")
    viewer.add_image(movie[-1, 0], name="well_BF")
    viewer.layers.selection = {viewer.add_image(movie[-1, c]) for c in (0, 1)}
    assert shapes.input.count() == 4
    analyse_selected(viewer)
    qtbot.waitUntil(lambda: shapes.result is not None, timeout=30_000)
    shapes.run_all(wait=True)
    found = [(r.source.outlined, r.summary["assay"]["positive"]) for r in shapes.results.values()]
    assert found == [("Image", 3), ("cells", 3), ("BF", 2)]
