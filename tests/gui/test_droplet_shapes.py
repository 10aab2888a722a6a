import dask.array
import napari
import numpy as np
import pandas as pd
import psutil
import pytest
from helpers import circle, mask, write_video
from matplotlib.backend_bases import MouseEvent
from PIL import Image
from pytest import approx
from qtpy.QtCore import QPoint, Qt
from qtpy.QtWidgets import QInputDialog

import napari_droptrack as dt
from napari_droptrack.gui.common import dialogs
from napari_droptrack.gui.shapes.drawing.overlays import NAMES, SELECTION, TRACKS
from napari_droptrack.simulate.targets import draw

OUTLINES, SQUARE = NAMES["outline"], [(2, 2), (2, 22), (22, 22), (22, 2)]


@pytest.fixture
def analysed(viewer, shapes, train_movie):
    viewer.add_image(train_movie, name="train")
    viewer.dims.set_point(0, 0)
    shapes.run(wait=True)
    return shapes


def world_centres(layer):
    return np.array([layer.data_to_world(path[:-1].mean(axis=0)) for path in layer.data])


def sketch(viewer, qtbot, points, kind):
    viewer.layers["Draw here"].add(np.array(points, float), shape_type=kind)
    qtbot.waitUntil(lambda: "Draw here" not in viewer.layers)


def mouse(canvas, *events):
    canvas.surface.draw()
    for name, code in events:
        event = MouseEvent(
            f"{name}_event", canvas.surface, *canvas.axes.transData.transform(code), 1
        )
        canvas.surface.callbacks.process(event.name, event)


def test_overlays_follow_the_slider_and_match_the_python_call(
    viewer, analysed, train_result, tmp_path
):
    pd.testing.assert_frame_equal(analysed.result.table, train_result.table)
    assert analysed.runner.message.startswith("8 droplets in 24 frames")
    for frame in (7, 23):
        viewer.dims.set_point(0, frame)
        rows = train_result.table.query(f"frame == {frame}")
        for name in NAMES.values():
            assert world_centres(viewer.layers[name]) == approx(
                rows[["y_px", "x_px"]].to_numpy(), abs=2
            )
    assert len(viewer.layers[TRACKS].data) == len(train_result.table)
    for tab in range(analysed.tabs.count()):
        analysed.tabs.setCurrentIndex(tab)
    assert viewer.window.geometry()[2:] == (1366, 768)
    assert analysed.sizes.figures.topLevelItem(0).text(1) == "8"
    analysed.export(tmp_path, wait=True)
    assert len(pd.read_csv(tmp_path / "droplets.csv")) == len(train_result.table)
    assert (tmp_path / "overlay.png").exists()


@pytest.mark.parametrize("units", [None, ("s", "um", "um")])
def test_scale_and_translate(units, viewer, shapes):
    movie = np.stack(
        [draw((100, 200), [(50, 60 + 20 * i, 20 * 2**0.5, 2, 0)], seed=i) for i in range(4)]
    )
    viewer.add_image(movie, scale=(0.001, 0.5, 0.25), translate=(5, 10, -20), units=units)
    shapes.run(wait=True)
    viewer.dims.set_point(0, 5.002)
    assert world_centres(viewer.layers[OUTLINES])[0] == approx([35, 5], abs=0.1)
    table = shapes.result.table
    assert table.taylor.max() < 0.01
    if units:
        assert (table.diameter_um[0], table.time_s[3]) == approx((20, 0.003), rel=0.01)


def test_a_rotated_multiscale_dask_layer(viewer, shapes):
    picture = dask.array.from_array(draw((100, 120), [(40, 70, 20)]))
    layer = viewer.add_image(
        [picture, picture[::2, ::2]], rotate=30, translate=(3, 4), scale=(2, 2)
    )
    shapes.run(wait=True)
    assert world_centres(viewer.layers[OUTLINES])[0] == approx(
        layer.data_to_world((40, 70)), abs=0.2
    )


def test_the_user_is_asked_which_channel(viewer, shapes, train_movie):
    viewer.add_image(np.stack([0 * train_movie[:3], train_movie[:3]], axis=1))
    shapes.run(wait=True)
    assert (shapes.result, "which axis" in shapes.runner.message) == (None, True)
    shapes.form.set(axes="TCYX", channel=1)
    shapes.run(wait=True)
    assert shapes.result.table.frame.nunique() == 3
    assert viewer.layers[OUTLINES].nshapes == 5


def test_the_users_own_labels_and_shapes(viewer, shapes):
    viewer.add_labels(mask(circle(30, 30, 12), (80, 80)) * 5)
    shapes.run(wait=True)
    assert shapes.result.table.diameter_px.tolist() == approx([(4 * 441 / np.pi) ** 0.5], abs=0.01)
    drawn = viewer.add_shapes([[[10, 10], [10, 50], [30, 50], [30, 10]]], shape_type="ellipse")
    shapes.input.choose(drawn)
    shapes.run(wait=True)
    assert shapes.result.table[["length_px", "width_px"]].iloc[0].tolist() == approx(
        [40, 20], abs=0.1
    )


def test_preview_filters_region_and_ruler(viewer, shapes, qtbot, monkeypatch):
    viewer.add_image(
        np.stack([draw((90, 200), [(45, 40, 12), (45, 130 + i, 30)], seed=i) for i in range(5)])
    )
    shapes.preview(wait=True)
    assert (shapes.result, viewer.layers[OUTLINES].nshapes) == (None, 2)
    assert shapes.runner.message.endswith("2 outlines.")
    shapes.form.set(min_diameter_px=30)
    assert viewer.layers[OUTLINES].nshapes == 1
    shapes.run(wait=True)
    shapes.form.set(min_diameter_px=0)
    shapes.filters.draw_region()
    sketch(viewer, qtbot, [(0, 0), (0, 80), (90, 80), (90, 0)], "polygon")
    monkeypatch.setattr(QInputDialog, "getText", lambda *_: ("25 um", True))
    shapes.draw_ruler()
    sketch(viewer, qtbot, [(0, 0), (30, 40)], "line")
    assert shapes.result.table.diameter_um.tolist() == approx([12] * 5, abs=0.2)


def test_a_click_selects_a_droplet_and_the_fourier_view_follows(viewer, analysed, qtbot):
    row = analysed.result.table.query("frame == 0 and not border").sort_values("x_px").iloc[1]
    analysed.show_panel(analysed.map)
    viewer.scene.camera.center = (0, row.y_px, row.x_px)
    canvas = viewer.window._qt_viewer.canvas.native
    qtbot.mouseClick(
        canvas, Qt.MouseButton.LeftButton, pos=QPoint(canvas.width() // 2, canvas.height() // 2)
    )
    assert analysed.space.state.selected.tolist() == [row.droplet]
    assert analysed.map.marked.get_xydata()[0] == approx([row.z1, row.z2])
    analysed.show_panel(analysed.fourier)
    analysed.space.correct(lambda result: result.adding(0, SQUARE, np.zeros((96, 384))))
    before = viewer.layers[NAMES["Fourier"]].data[-1]
    analysed.fourier.slider.setValue(1)
    assert np.abs(viewer.layers[NAMES["Fourier"]].data[-1] - before).max() > 1
    assert max(bar.get_height() for bar in analysed.fourier.spectrum.axes.patches) == approx(
        20, abs=0.3
    )
    analysed.show_panel(analysed.measures)
    for view in ("Track's path on the map", "Track's mode amplitudes"):
        analysed.measures.view.setCurrentText(view)
        assert len(analysed.measures.canvas.axes.lines[0].get_xdata()) > 3


def test_the_map_goes_to_a_droplet_decodes_and_lassos(viewer, shapes, tmp_path):
    viewer.add_image(
        np.stack(
            [draw((100, 140), [(50, 60 + 3 * i, 22, 1 + 0.3 * i, 0)], seed=i) for i in range(5)]
        )
    )
    shapes.run(wait=True)
    shapes.show_panel(shapes.map)
    shapes.map.colour.setCurrentText("time")
    canvas, codes = shapes.map.canvas, shapes.result.table[["z1", "z2"]].to_numpy()
    mouse(canvas, ("button_press", codes[3]), ("button_release", codes[3]))
    assert viewer.dims.point[0] == 3
    assert world_centres(viewer.layers[SELECTION])[0] == approx([50, 69], abs=0.3)
    mouse(
        canvas,
        ("button_press", codes[0]),
        ("motion_notify", codes[4]),
        ("button_release", codes[4]),
    )
    assert max(spans := np.ptp(shapes.map.decoded.get_xydata(), axis=0)) / min(spans) == approx(
        2.2, rel=0.05
    )
    shapes.map.lasso.setChecked(True)
    left, (bottom, top) = codes[2:4, 0].mean(), 0.99 * np.array(canvas.axes.get_ylim())
    loop = [(left, bottom), (left, top), (codes[4, 0] + 0.01, top), (codes[4, 0] + 0.01, bottom)]
    mouse(
        canvas,
        ("button_press", loop[0]),
        *(("motion_notify", p) for p in loop[1:]),
        ("button_release", loop[-1]),
    )
    shapes.map.export_selection(tmp_path / "chosen.csv")
    assert pd.read_csv(tmp_path / "chosen.csv").frame.tolist() == [3, 4]
    canvas.save(tmp_path / "map.pdf")
    assert (tmp_path / "map.pdf").read_bytes().startswith(b"%PDF")


def test_corrections_are_never_lost_without_asking(
    viewer, analysed, qtbot, answers, tmp_path, monkeypatch
):
    outlines = viewer.layers[OUTLINES].nshapes
    analysed.overlays.pick(analysed.result.table[["y_px", "x_px"]].to_numpy()[2])
    analysed.space.delete()
    assert viewer.layers[OUTLINES].nshapes == outlines - 1
    analysed.editing.add("add_ellipse")
    sketch(viewer, qtbot, [(2, 2), (2, 22), (12, 22), (12, 2)], "ellipse")
    assert analysed.result.table.query("added").taylor.tolist() == approx([1 / 3], abs=0.01)
    analysed.space.undo()
    analysed.run(wait=True)
    assert (
        analysed.result.summary["deleted_by_hand"],
        analysed.result.summary["added_by_hand"],
    ) == (1, 0)
    answers.append("Save project…")
    monkeypatch.setattr(
        dialogs, "choose_destination", lambda _, save, *__: save(tmp_path / "kept.droptrack")
    )
    viewer.window.remove_dock_widget(analysed)
    assert dt.load_project(tmp_path / "kept.droptrack").summary["deleted_by_hand"] == 1
    assert [layer.name for layer in viewer.layers] == ["train"]


def test_a_dropped_project_asks_for_its_moved_movie(
    viewer, train_movie, answers, tmp_path, monkeypatch
):
    video = write_video(tmp_path / "train.mp4", train_movie[:6])
    dt.save_project(result := dt.analyze(video, pixel_size="2um"), tmp_path / "a.droptrack")
    moved = video.rename(tmp_path / "moved.mp4")
    answers.append("Find file…")
    monkeypatch.setattr(dialogs, "choose_file", lambda _, chosen: chosen(moved))
    viewer.open(tmp_path / "a.droptrack", plugin="napari-droptrack")
    widget = viewer.window.add_plugin_dock_widget("napari-droptrack", "Droplet Shapes")[1]
    pd.testing.assert_frame_equal(widget.result.table, result.table)
    assert (widget.result.source.path, widget.form.settings.pixel_size) == (str(moved), "2um")
    assert viewer.layers[OUTLINES].nshapes == 5


def test_saved_settings_run_unchanged_through_the_command(shapes, train_movie, droptrack, tmp_path):
    shapes.open(video := write_video(tmp_path / "train.mp4", train_movie[:6]), wait=True)
    shapes.form.set(pixel_size="2um", fps=1234.5, region=((0, 0), (0, 200.5), (96, 200), (96, 0)))
    shapes.run(wait=True)
    shapes.files.save_settings(tmp_path / "s.json")
    shapes.export(tmp_path / "widget", wait=True)
    assert (
        droptrack(
            "analyze", video, "--out", tmp_path / "command", "--settings", tmp_path / "s.json"
        )[0]
        == 0
    )
    assert (tmp_path / "widget/droplets.csv").read_text() == (
        tmp_path / "command/droplets.csv"
    ).read_text()


def test_bad_input_and_cancel_leave_everything_as_it_was(viewer, analysed, qtbot, tmp_path):
    result, layers = analysed.result, list(viewer.layers)
    (tmp_path / "bad.mp4").write_text("<b>no</b>")
    analysed.open(tmp_path / "bad.mp4", wait=True)
    assert "bad.mp4" in analysed.runner.message
    analysed.form.set(pixel_size="big")
    assert "'big'" in analysed.runner.message
    analysed.form.set(pixel_size=None)
    analysed.run()
    analysed.runner.cancel()
    qtbot.waitUntil(lambda: not analysed.runner.busy, timeout=30_000)
    assert (analysed.result, list(viewer.layers), analysed.runner.message) == (
        result,
        layers,
        "Cancelled.",
    )


def test_deleting_layers_or_the_dock_during_a_run(viewer, analysed, train_movie, qtbot):
    viewer.layers.remove(OUTLINES)
    viewer.dims.set_point(0, 3)
    analysed.run()
    viewer.layers.remove("train")
    qtbot.waitUntil(lambda: not analysed.runner.busy, timeout=30_000)
    assert (len(viewer.layers), analysed.result.summary["count"]) == (0, 8)
    viewer.add_image(train_movie)
    analysed.run()
    viewer.window.remove_dock_widget(analysed)
    qtbot.waitUntil(lambda: not analysed.runner.busy, timeout=30_000)
    assert len(viewer.layers) == 1


def test_a_second_viewer_keeps_to_itself(viewer, analysed):
    layers, other = list(viewer.layers), napari.Viewer()
    other.add_image(draw((80, 80), [(40, 40, 20)]))
    other.window.add_plugin_dock_widget("napari-droptrack", "Droplet Shapes")[1].run(wait=True)
    assert (other.layers[OUTLINES].nshapes, list(viewer.layers)) == (1, layers)
    other.close()


def test_training_on_own_droplets_from_the_widget(analysed, tmp_path):
    analysed.show_panel(analysed.training)
    analysed.training.train(wait=True)
    losses = analysed.training.losses.axes.lines[0].get_ydata()
    assert losses[-1] < losses[0]
    analysed.training.save(tmp_path / "own.safetensors")
    assert analysed.result.model.identity == analysed.training.trained.model.identity


def test_what_was_set_for_one_input_stays_with_it(viewer, analysed):
    analysed.form.set(pixel_size="5um", region=((0, 0), (0, 90), (90, 90)))
    first = analysed.result
    viewer.open_sample("napari-droptrack", "emulsion")
    assert (analysed.form.settings.pixel_size, analysed.form.settings.region) == (None, None)
    analysed.form.set(pixel_size="1um")
    assert analysed.results["train"] is first
    analysed.input.setCurrentText("train")
    assert analysed.form.settings == first.settings


def test_a_plane_chosen_after_opening_is_not_ignored(shapes, train_movie, tmp_path):
    np.save(tmp_path / "two.npy", np.stack([train_movie[:2]] * 2, axis=1))
    shapes.form.set(axes="TZYX", plane=0)
    shapes.open(tmp_path / "two.npy", wait=True)
    shapes.form.set(plane=1)
    shapes.run(wait=True)
    assert (shapes.result, "open it again" in shapes.runner.message) == (None, True)


def test_a_large_result_catches_up_with_every_edit(analysed, qtbot, monkeypatch):
    monkeypatch.setattr("napari_droptrack.gui.common.workspace.workspace.MAX_ROWS_ON_GUI_THREAD", 0)
    analysed.form.set(pixel_size="2um")
    analysed.form.set(fps=100)
    qtbot.waitUntil(lambda: analysed.result.calibration.fps == 100 and not analysed.runner.busy)
    analysed.space.select([2])
    analysed.space.delete(whole_tracks=True)
    qtbot.waitUntil(lambda: analysed.result.summary["count"] == 7)


def test_clearing_the_viewer_again_and_again(viewer, shapes, train_movie, qtbot):
    for pictures in (train_movie[:3], train_movie[0]) * 2:
        viewer.add_image(pictures)
        shapes.run(wait=True)
        qtbot.wait(60)
        assert viewer.layers[OUTLINES].nshapes == 5
        viewer.layers.clear()


def test_a_file_is_closed_with_its_layer_and_opens_again_if_that_returns(
    viewer, shapes, train_movie, tmp_path
):
    video = write_video(tmp_path / "train.mp4", train_movie[:6])

    def is_open():
        return str(video) in [file.path for file in psutil.Process().open_files()]

    shapes.open(video, wait=True)
    layer = viewer.layers[0]
    assert is_open()
    viewer.layers.remove(layer)
    assert not is_open()
    viewer.layers.append(layer)
    shapes.run(wait=True)
    assert shapes.result.source.frames == 6
    viewer.window.remove_dock_widget(shapes)
    assert not is_open()


def test_undoing_every_correction_leaves_nothing_to_save(analysed):
    table = analysed.result.table
    analysed.space.select([2])
    analysed.space.delete(whole_tracks=True)
    assert analysed.space.state.unsaved
    analysed.space.undo()
    assert not analysed.space.state.unsaved
    pd.testing.assert_frame_equal(analysed.result.table, table)


def test_a_folder_shows_its_satellites_and_each_file(shapes, tmp_path):
    for name, y in (("a", 40), ("b", 60)):
        drops = [(y, 40, 25), (y, 110, 25), (y, 160, 4)]
        Image.fromarray(draw((100, 180), drops).astype(np.uint8)).save(tmp_path / f"{name}.png")
    shapes.open(tmp_path, wait=True)
    shapes.run(wait=True)
    assert shapes.runner.message.startswith("4 droplets in 2 pictures. Not counted: 2 satellites")
    shapes.sizes.scope.setCurrentText("Per file")
    shapes.form.set(count_satellites=True)
    second_file = shapes.sizes.figures.topLevelItem(1)
    assert [second_file.text(i) for i in range(4)] == ["b.png", "reliable", "3", "1"]


def test_kinds_and_tracks_are_corrected_from_the_edit_tab(analysed):
    counted = analysed.result.table.query("counted")
    sightings = counted.droplet[counted.track == counted.track.mode()[0]]
    analysed.space.select(sightings[4:5])
    analysed.editing.cut()
    assert analysed.result.summary["count"] == 9
    analysed.space.select(sightings[3:5])
    analysed.editing.join()
    assert analysed.result.summary["count"] == 8
    analysed.editing.set_kind("debris")
    assert analysed.runner.message.startswith("7 droplets")
