"""Droplet Shapes shows what applies to the input, in plain words."""

import numpy as np
import pytest
from napari.settings import get_settings
from napari.utils.notifications import notification_manager
from pytest import approx
from qtpy.QtGui import QCloseEvent
from qtpy.QtWidgets import QAbstractButton, QApplication, QLabel

import napari_droptrack as dt
from napari_droptrack.gui.common.labels import with_labels
from napari_droptrack.results import wording
from napari_droptrack.simulate import targets


def texts_on(widget):
    parts = [*widget.findChildren(QLabel), *widget.findChildren(QAbstractButton)]
    return {part.text().lstrip("▸▾ ") for part in parts if part.isVisibleTo(widget)}


def test_controls_show_only_where_they_apply(viewer, shapes, train_movie):
    check = shapes.tabs.widget(1)
    viewer.add_image(train_movie[0])
    shapes.run(wait=True)
    assert shapes.tabs.count() == 6
    assert not {"Delete", "Undo", "The flow"} & texts_on(check)
    assert shapes.measures.view.count() == 1
    shapes.space.select(shapes.result.table.droplet[:1])
    assert {"Delete", "Track"} & texts_on(check) == {"Delete"}
    viewer.add_image(train_movie)
    shapes.run(wait=True)
    shapes.space.select(shapes.result.table.droplet[:1])
    assert {"Track", "The flow"} <= texts_on(check)
    assert not [text for text in texts_on(shapes.tabs.widget(5)) if "_" in text]


def test_the_main_figures_are_those_of_the_experiment(train_movie):
    cells = dt.analyze(targets.cells(np.random.default_rng(1).poisson(0.6, 40), 0.3, 14)[0])
    assert wording.key_figures(cells).Figure[1] == "Mean held, λ"
    assert wording.key_figures(dt.analyze(train_movie)).Figure.tolist() == [
        *("Droplets", "Mean diameter (d10)", "CV", "Frequency", "Velocity", "Flow rate")
    ]
    resting = dt.analyze(
        np.stack([targets.draw((64, 96), [(30, 40, 14)], seed=n) for n in range(5)])
    )
    assert "Velocity" not in wording.readable(resting).Figure.tolist()


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("set flow_direction to left.", "set “Direction of the flow” to left."),
        ("Opened a/pixel_size.tif and my_pixel_size", "Opened a/pixel_size.tif and my_pixel_size"),
    ],
)
def test_a_message_names_a_setting_by_its_label(message, shown):
    assert with_labels(message) == shown


def test_a_calibration_says_where_it_came_from(viewer, shapes):
    viewer.open_sample("napari-droptrack", "channel")
    assert "The pixel size and the rate came from the file." in " ".join(texts_on(shapes))
    shapes.form.set(fps=10)
    assert "The pixel size came from the file." in " ".join(texts_on(shapes))


def test_the_slider_tells_the_time_and_spans_the_chosen_input(viewer, shapes, train_movie, qtbot):
    viewer.open_sample("napari-droptrack", "channel")  # which has 48 frames
    viewer.add_image(train_movie, scale=(1, 2, 2), units=("pixel", "um", "um"))
    shapes.form.set(fps=200)
    shapes.run(wait=True)
    viewer.dims.set_point(0, 7)
    qtbot.waitUntil(lambda: viewer.dims.axis_labels[0].strip() == "35 ms")
    assert viewer.dims.nsteps[0] == 24
    shapes.input.choose(viewer.layers[0])
    qtbot.waitUntil(lambda: (viewer.dims.nsteps[0], viewer.dims.axis_labels[0]) == (48, "frame"))


def test_outlines_stay_thin_beside_their_droplets_however_far_one_zooms_out(viewer, shapes, qtbot):
    viewer.add_image(targets.draw((96, 128), [(40, 40, 10), (50, 90, 10)]))
    shapes.run(wait=True)
    viewer.scene.camera.zoom = 0.2
    outlines = viewer.layers["Droplet outlines"]
    qtbot.waitUntil(lambda: outlines.edge_width[0] == approx(1.8 * 20 / 25, rel=0.05))


def test_mixed_units_are_warned_of_once_at_most(viewer, shapes, train_movie, qtbot):
    before = len(notification_manager.records)
    viewer.add_image(train_movie[0], units="um")
    for frame in train_movie[1:4]:
        viewer.add_image(frame)
        qtbot.wait(50)
        viewer.screenshot(flash=False)
    assert len(notification_manager.records) - before <= 1


def test_closing_the_window_can_be_cancelled(viewer, shapes, train_movie, answers, monkeypatch):
    monkeypatch.setattr(get_settings().application, "confirm_close_window", False)
    viewer.add_image(train_movie[0])
    shapes.run(wait=True)
    shapes.space.correct(lambda result: result.without(result.table.droplet[:1]))
    answers.append("Cancel")
    QApplication.sendEvent(
        shapes.window().windowHandle(), QCloseEvent()
    )  # as a click on its X does
    assert (answers, shapes.window().isVisible()) == ([], True)
    shapes.space.undo()
    assert not shapes.result.edits
