import numpy as np
import pytest
from pytest import approx

from napari_droptrack.outlines import geometry

PATIENCE = 120_000  # ms


def figures(shapes):
    table = shapes.live.figures
    rows = map(table.topLevelItem, range(table.topLevelItemCount()))
    return {row.text(0): row.text(1) for row in rows}


@pytest.mark.parametrize("in_place", [False, True])
def test_live_follows_a_layer_that_a_camera_updates(viewer, shapes, train_movie, qtbot, in_place):
    camera = viewer.add_image(train_movie[0].copy(), scale=(2, 2), units="um")
    shapes.form.set(fps=100)
    shapes.go_live(wait=True)
    monitor = shapes.live.monitor
    for frame in train_movie[1:]:
        qtbot.waitUntil(
            lambda: getattr(monitor.latest, "number", -1) + 1 == monitor.offered, timeout=PATIENCE
        )
        if in_place:
            camera.data[:] = frame
            camera.refresh()
        else:
            camera.data = frame
    qtbot.waitUntil(lambda: "Last 24 frames" in figures(shapes), timeout=PATIENCE)
    shown = figures(shapes)
    assert float(shown["d10"].removesuffix("µm")) == approx(80, rel=0.01)
    assert float(shown["Frequency"].removesuffix("Hz")) == approx(15, rel=0.01)
    assert shapes.runner.message == "Live: 24 frames, 0 skipped."
    outlines = np.array(viewer.layers["Live outlines"].data)
    assert np.median(geometry.radius(outlines)) == approx(20, abs=0.3)
    shapes.go_live()
    assert [layer.name for layer in viewer.layers] == [camera.name]
    assert shapes.tabs.isVisibleTo(shapes)


def test_live_stops_when_its_layer_goes_and_leaves_the_result_alone(
    viewer, shapes, train_movie, qtbot
):
    viewer.add_image(train_movie[0], name="still")
    shapes.run(wait=True)
    result = shapes.result
    camera = viewer.add_image(train_movie[1])
    shapes.go_live(wait=True)
    viewer.layers.remove(camera)
    qtbot.waitUntil(lambda: shapes.live.monitor is None, timeout=PATIENCE)
    assert "layer was removed" in shapes.runner.message
    assert shapes.result is result


def test_live_needs_an_image(viewer, shapes):
    viewer.add_labels(np.ones((32, 32), int))
    shapes.go_live(wait=True)
    assert "Image layer" in shapes.runner.message
