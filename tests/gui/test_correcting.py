"""Seeing, correcting and teaching, by the mouse and the keys."""

import numpy as np
import pytest
from helpers import FIVE, circle, rows_at
from matplotlib.backend_bases import MouseEvent
from pytest import approx
from qtpy.QtCore import QPoint, Qt

import napari_droptrack as dt
from napari_droptrack.gui.shapes.drawing.overlays import NAMES, SELECTION
from napari_droptrack.gui.shapes.tabs import contents
from napari_droptrack.segmentation.teaching import fine_tuning
from napari_droptrack.simulate import targets
from napari_droptrack.simulate.targets import draw

OUTLINES = NAMES["outline"]
SPECKS = [(75, 20, 4), (80, 95, 4.3), (135, 180, 3.8)]
CONTROL = Qt.KeyboardModifier.ControlModifier


@pytest.fixture
def show(viewer, shapes):
    def analysed(picture):
        viewer.add_image(picture)
        shapes.run(wait=True)
        return shapes

    return analysed


@pytest.fixture
def specked(show):
    return show(draw((150, 200), FIVE) * draw((150, 200), SPECKS, "dark", 0) / 200)


@pytest.fixture
def canvas(viewer):
    return viewer.window._qt_viewer.canvas.native


@pytest.fixture
def click(viewer, canvas, qtbot):
    def at(y, x, *_):
        viewer.scene.camera.center = (0, y, x)
        middle = QPoint(canvas.width() // 2, canvas.height() // 2)
        qtbot.mouseClick(canvas, Qt.MouseButton.LeftButton, pos=middle)

    return at


def test_delete_undo_and_redo_by_the_usual_keys(specked, click, canvas, qtbot):
    click(*FIVE[2])
    assert "diameter 36" in specked.runner.message.replace("35.9", "36")
    counts = []
    for key, modifier in [
        (Qt.Key.Key_Delete, Qt.KeyboardModifier.NoModifier),
        (Qt.Key.Key_Z, CONTROL),
        (Qt.Key.Key_Z, CONTROL | Qt.KeyboardModifier.ShiftModifier),
    ]:
        qtbot.keyClick(canvas, key, modifier)
        counts.append(len(specked.result.table))
    assert counts == [7, 8, 7]


def drawn_diameters(viewer):
    return sorted(viewer.layers[OUTLINES].features.diameter_px)


def test_a_preview_keeps_the_corrections_and_a_click_leaves_it(viewer, show, click):
    picture = draw((150, 200), FIVE)
    shapes = show(picture)
    click(*FIVE[1])
    shapes.space.delete_tracks()
    shapes.space.correct(lambda result: result.adding(0, circle(80, 85, 8), picture))
    corrected = drawn_diameters(viewer)
    assert corrected == approx([16, 24, 30, 36, 40], abs=0.3)
    shapes.preview(wait=True)
    assert drawn_diameters(viewer) == approx(corrected, abs=0.01)
    click(*FIVE[2])
    assert viewer.layers[SELECTION].data[0][:-1].mean(axis=0) == approx(FIVE[2][:2], abs=0.3)
    assert len(shapes.result.edits) == 2


@pytest.mark.parametrize("way_out", ["table", "escape"])
def test_a_preview_of_other_settings_gives_way_to_the_result(viewer, show, way_out):
    shapes = show(draw((150, 200), FIVE))
    found = drawn_diameters(viewer)
    shapes.form.set(method="threshold")
    shapes.preview(wait=True)
    assert drawn_diameters(viewer) != found
    if way_out == "table":
        shapes.space.select([0], reveal=True)
        assert viewer.layers[SELECTION].nshapes == 1
    else:
        shapes.editing.put_down()
    assert drawn_diameters(viewer) == found


def test_a_late_preview_does_not_cover_another_input(viewer, show, qtbot):
    viewer.add_image(draw((150, 200), FIVE[:2]), name="other")
    shapes = show(draw((150, 200), FIVE))
    analysed = shapes.input.currentText()
    shapes.input.setCurrentText("other")
    shapes.preview()
    shapes.input.setCurrentText(analysed)
    qtbot.waitUntil(lambda: not shapes.runner.busy, timeout=30_000)
    assert viewer.layers[OUTLINES].nshapes == 5


def test_a_correction_is_refused_while_work_would_replace_it(show, qtbot):
    shapes = show(draw((150, 200), FIVE))
    shapes.space.select([0])
    shapes.run()
    shapes.space.delete_tracks()
    assert (shapes.result.edits, shapes.runner.failed) == ((), True)
    assert shapes.runner.message.startswith("Still working")
    qtbot.waitUntil(lambda: not shapes.runner.busy, timeout=30_000)


def test_the_adding_tool_stays_on_until_escape(specked, click, canvas, qtbot):
    specked.space.correct(lambda result: result.without(result.table.droplet))
    specked.editing.adding.click()
    click(*FIVE[0])
    click(*FIVE[1])
    qtbot.keyClick(canvas, Qt.Key.Key_Escape)
    click(*FIVE[2])
    assert specked.result.table.diameter_px.tolist() == approx([30, 44], abs=0.3)


def test_rejecting_a_speck_offers_those_like_it(viewer, specked, click, canvas, qtbot):
    click(*SPECKS[0])
    qtbot.keyClick(canvas, Qt.Key.Key_N)
    assert (viewer.layers[SELECTION].nshapes, len(specked.result.table)) == (2, 7)
    specked.editing.reject.click()
    assert sorted(specked.result.table.diameter_px) == approx([24, 30, 36, 40, 44], abs=0.3)


def test_kinds_differ_in_colour_and_lines_stay_thin(viewer, specked, qtbot):
    layer = viewer.layers[OUTLINES]
    counted = layer.features.counted.to_numpy()
    assert counted.sum() == 5
    assert np.abs(layer.edge_color[counted] - layer.edge_color[~counted][0]).max(axis=1).min() > 0.4
    for zoom in (1.5, 30):
        viewer.scene.camera.zoom = zoom
        qtbot.waitUntil(lambda zoom=zoom: 1 < max(layer.edge_width) * zoom < 2.5)


def test_the_table_sorts_and_is_linked_both_ways(viewer, specked, click):
    table = specked.table
    specked.show_panel(specked.map)
    specked.show_panel(table)
    column = table.rows.table.columns.get_loc("diameter_px")
    table.sortByColumn(column, Qt.SortOrder.DescendingOrder)
    table.selectRow(0)
    assert viewer.layers[SELECTION].data[0][:-1].mean(axis=0) == approx(FIVE[1][:2], abs=0.3)
    largest = specked.result.table.nlargest(1, "diameter_px")
    assert specked.map.marked.get_xydata() == approx(largest[["z1", "z2"]].to_numpy())
    click(*FIVE[3])
    assert [index.row() for index in table.selectionModel().selectedRows()] == [4]


def test_marking_in_the_gallery_teaches_the_counter(show, qtbot, tmp_path):
    picture, centres = targets.cells([0, 1] * 6)
    shapes = show(picture)
    shapes.show_panel(shapes.contents)
    shapes.contents.view.setCurrentText(contents.MARKING)
    gallery = shapes.contents.gallery
    assert gallery.pictures.count() == 12
    gallery.pictures.setCurrentRow(0)
    qtbot.keyClick(gallery.pictures, Qt.Key.Key_3)
    assert (gallery.pictures.item(0).text(), shapes.result.table.inner_count.max()) == ("3 ✓", 3)
    shapes.space.undo()
    gallery.accept()
    assert gallery.pictures.count() == 0
    full = shapes.result.table.query("counted and inner_count == 1").droplet
    shapes.space.correct(lambda result: result.with_counts(dict.fromkeys(full, 2)))
    shapes.contents.teach(tmp_path / "own.safetensors", wait=True)
    assert "of your 12, and did with 6 before" in shapes.runner.message
    again = dt.analyze(picture, contents_model=shapes.form.settings.contents_model)
    assert rows_at(again.table, centres).inner_count.tolist() == [0, 2] * 6


def test_a_click_on_the_histogram_moves_the_cut(show):
    shapes = show(targets.assay(0.7, side=10)[0])
    shapes.show_panel(shapes.contents)
    assert shapes.contents.view.currentText() == contents.SIGNALS
    plot = shapes.contents.canvas
    plot.surface.draw()
    signal = shapes.result.table.signal
    place = plot.axes.transData.transform((signal.quantile(0.8), np.mean(plot.axes.get_ylim())))
    event = MouseEvent("button_press_event", plot.surface, *place, 1)
    plot.surface.callbacks.process(event.name, event)
    assert shapes.result.summary["assay"]["positive"] == approx(20, abs=4)


def test_teaching_from_a_shapes_layer_can_be_cancelled_or_finished(
    viewer, shapes, qtbot, monkeypatch
):
    monkeypatch.setattr(fine_tuning, "STEPS", (20, 20))
    monkeypatch.setattr(fine_tuning, "SCENES", 12)
    viewer.add_image(draw((150, 200), FIVE), scale=(2, 2), translate=(30, 0))
    drawn = [2 * circle(*drop, 40) + [30, 0] for drop in FIVE]
    viewer.add_shapes(drawn, shape_type="polygon", name="mine")
    shapes.teaching.source.setCurrentText("mine")
    shapes.teaching.teach()
    shapes.runner.cancel()
    qtbot.waitUntil(lambda: not shapes.runner.busy, timeout=30_000)
    assert shapes.runner.message == "Cancelled."
    shapes.teaching.teach(wait=True)
    assert "outlines of 5, F1 went from 1.000" in shapes.runner.message
    assert shapes.teaching.taught is None
