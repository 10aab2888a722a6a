import shutil

import numpy as np
import pandas as pd
import pytest
from helpers import FIVE, write_video
from pytest import approx
from qtpy.QtCore import QPoint, Qt

import napari_droptrack as dt
from napari_droptrack import samples
from napari_droptrack.gui.common import dialogs
from napari_droptrack.gui.common.docks import mixer_widget, shapes_widget, volumes_widget
from napari_droptrack.gui.volumes.stage import DOMAIN
from napari_droptrack.gui.volumes.surfaces import CENTRES, NAMES, SURFACES
from napari_droptrack.io.fields.series import Series
from napari_droptrack.simulate.meshes import Block, write_field
from napari_droptrack.simulate.solids import Body, fractions
from napari_droptrack.simulate.targets import draw

CONTROL = Qt.KeyboardModifier.ControlModifier
RUN = np.stack(
    [fractions((20, 20, 40), [Body.spheroid((10, 10, 10 + 4 * t), 5)] * (t != 2)) for t in range(4)]
)


@pytest.fixture
def widget(viewer):
    return volumes_widget(viewer)


@pytest.fixture
def pair(viewer, widget, tmp_path):
    """The widget, with two drops that rest at x = 10 and x = 30 for three times."""
    field = fractions(
        (20, 20, 40), [Body.spheroid((10, 10, 10), 5), Body.spheroid((10, 10, 30), 4)]
    )
    np.save(tmp_path / "pair.npy", np.stack([field] * 3))
    widget.open(tmp_path / "pair.npy", wait=True)
    return widget


@pytest.fixture
def press(viewer, qtbot):
    return lambda *key: qtbot.keyClick(viewer.window._qt_viewer.canvas.native, *key)


def drop_at(widget, frame, x):
    table = widget.result.table
    return table.droplet[(table.frame == frame) & ((table.x - x).abs() < 1)].item()


def drawn_at(viewer):
    """Which of the pair's two places have a surface."""
    along_x = viewer.layers[SURFACES].data[0][:, 2]
    return [x for x in (10, 30) if (np.abs(along_x - x) < 1).any()]


def middle_of(layer):
    return layer.data_to_world(layer.data[0].mean(axis=0))


def test_the_verdict_follows_the_corrections(pair):
    assert (pair.verdict.word.text(), pair.verdict.isVisible()) == ("✓ Reliable", True)
    pair.space.correct(lambda run: run.without(run.table.droplet))
    assert pair.verdict.word.text() == "⚠ Check"
    assert pair.verdict.reason.text() == "Every drop has been deleted."


def test_surfaces_lie_on_the_layer_and_follow_the_slider(viewer, widget):
    viewer.add_image(RUN, scale=(0.5, 2, 2, 2), translate=(0, 5, 0, 0))
    widget.run(wait=True)
    assert viewer.dims.ndisplay == 3
    assert widget.result.table.diameter.tolist() == approx([20] * 3, rel=0.01)
    for step in (3, 2, 1):
        viewer.dims.set_point(0, 0.5 * step)
        widget.surfaces.reading.wait()
        for name in NAMES if step != 2 else ():
            assert middle_of(viewer.layers[name]) == approx((25, 20, 20 + 8 * step), abs=0.3)
    assert not widget.runner.failed


def test_a_click_the_map_and_the_table_share_a_selection(viewer, widget, qtbot, tmp_path):
    np.save(tmp_path / "run.npy", RUN)
    widget.open(tmp_path / "run.npy", wait=True)
    widget.show_panel(widget.map)
    widget.space.select([2], reveal=True)
    widget.surfaces.reading.wait()
    assert viewer.dims.point[0] == 3
    assert widget.map.marked.get_xydata() == approx(
        widget.result.table[["z1", "z2"]][2:].to_numpy()
    )
    canvas = viewer.window._qt_viewer.canvas.native
    for x, selected in ((38, []), (22, [2])):
        viewer.scene.camera.center = (10, 10, x)
        qtbot.wait(50)
        qtbot.mouseClick(
            canvas, Qt.MouseButton.LeftButton, pos=QPoint(canvas.width() // 2, canvas.height() // 2)
        )
        assert widget.space.selected_rows.tolist() == selected
    assert widget.input.current.path.name == "run.npy"


def test_from_the_sample_to_a_forecasts_case_and_files(viewer, widget, tmp_path):
    viewer.open_sample("napari-droptrack", "breakup")
    widget.run(wait=True)
    pd.testing.assert_frame_equal(widget.result.table, dt.analyze_volume(samples.FIELD).table)
    widget.events.list.setCurrentItem(widget.events.list.topLevelItem(2))
    event = widget.result.events.iloc[2]
    selected = widget.space.require_selection()
    assert widget.surfaces.clock.frame == event.frame
    assert set(selected.track) == {event.whole, event.part_1, event.part_2}
    before, after = selected.groupby("frame").volume.sum()
    assert after == approx(before, rel=0.02)
    widget.export(tmp_path, wait=True)
    assert len(pd.read_csv(tmp_path / "events.csv")) == 4
    widget.send_to_forecast()
    (case,) = mixer_widget(viewer).state.cases
    assert (case.table.ND.iloc[-1], case.length_unit) == (7, "um")


def test_a_question_is_answered_in_the_settings(viewer, widget):
    viewer.add_image(np.clip(np.indices((10, 8, 8))[0] - 4.3, 0, 1))
    widget.run(wait=True)
    assert "set phase" in widget.runner.message
    widget.form.set(phase="low")
    widget.run(wait=True)
    assert widget.result.table.volume.tolist() == approx([5.3 * 64])
    viewer.window.remove_dock_widget(widget)
    assert SURFACES not in viewer.layers


def test_each_input_shows_exports_and_forwards_its_own_run(viewer, widget, tmp_path):
    viewer.add_image(RUN, name="a", scale=(1, 2, 2, 2))
    widget.run(wait=True)
    np.save(tmp_path / "b.npy", RUN[:2])
    widget.open(tmp_path / "b.npy", wait=True)
    widget.input.setCurrentText("a")
    assert widget.result.table.diameter.tolist() == approx([20] * 3, rel=0.01)
    widget.export(tmp_path / "out", wait=True)
    assert len(pd.read_csv(tmp_path / "out/drops.csv")) == 3
    widget.send_to_forecast()
    (case,) = mixer_widget(viewer).state.cases
    assert (case.name, len(case)) == ("a", 4)
    assert [len(run.table) for run in widget.results.values()] == [3, 2]


def test_run_all_takes_layers_and_files_and_compare_lists_them(viewer, widget, tmp_path):
    for name, times in (("a", 2), ("b", 4)):
        (tmp_path / name).mkdir()
        np.save(tmp_path / name / "run.npy", RUN[:times])
    viewer.add_image(RUN[0], name="layer", scale=(3, 3, 3))
    widget.files.choose_several(sorted(tmp_path.glob("*/run.npy")))
    widget.form.set(spacing=(2, 2, 2))
    widget.run_all(wait=True)
    diameters = {name: run.table.diameter.mean() for name, run in widget.results.items()}
    assert diameters == approx({"layer": 30, "a/run.npy": 20, "b/run.npy": 20}, rel=0.01)
    assert "spacing 2,2,2" in widget.runner.message
    widget.comparing.present()
    assert widget.comparing.study.table.frames.tolist() == [1, 2, 4]
    widget.files.close_chosen()
    assert (list(widget.results), widget.input.count()) == (["layer", "a/run.npy"], 2)


def test_a_spacing_is_for_one_run_unless_it_is_set_again(widget, tmp_path):
    diameters = []
    for name in "abc":
        np.save(tmp_path / f"{name}.npy", RUN[0])
        if name != "c":
            widget.form.set(spacing=(2, 2, 2))
        widget.open(tmp_path / f"{name}.npy", wait=True)
        diameters.append(widget.result.table.diameter.item())
    assert diameters == approx([20, 20, 10], rel=0.01)
    assert "Not carried over from the last input: spacing 2,2,2" in widget.runner.message


def test_a_run_in_metres_is_drawn_in_micrometres(viewer, widget):
    series = (
        Series.of("in metres", RUN).with_spacing((2e-6, 2e-6, 2e-6), "m").with_time_step(0.25, "s")
    )
    widget.files.restore(dt.analyze_volume(series))
    viewer.dims.set_point(0, 0.75)
    widget.surfaces.reading.wait()
    layer = viewer.layers[SURFACES]
    assert [str(unit) for unit in layer.units] == ["micrometer"] * 3
    assert np.ptp(layer.extent.world, axis=0) == approx([20] * 3, abs=1)  # half a cell
    assert middle_of(layer) == approx((20, 20, 44), abs=0.3)


def test_deleting_undoing_and_redoing_change_the_view(viewer, pair, press):
    assert drawn_at(viewer) == [10, 30]
    pair.space.select([drop_at(pair, frame=1, x=30)], reveal=True)
    pair.surfaces.reading.wait()
    pair.delete_once.click()
    assert (drawn_at(viewer), len(pair.result.table)) == ([10], 5)
    pair.space.select([drop_at(pair, frame=1, x=10)])
    press(Qt.Key.Key_Delete)
    assert pair.result.table.x.tolist() == approx([30, 30], abs=0.1)
    assert len(viewer.layers[CENTRES].data) == 2
    assert pair.sizes.answer.text().startswith("1 drop, 8")
    for _ in range(2):
        press(Qt.Key.Key_Z, CONTROL)
    assert drawn_at(viewer) == [10, 30]
    pair.redo.click()
    assert drawn_at(viewer) == [10]
    pair.space.select([drop_at(pair, frame=0, x=30)], reveal=True)
    assert pair.result.table.iloc[pair.space.selected_rows].x.item() == approx(30, abs=0.1)


def test_the_keys_go_to_the_widget_in_which_the_user_selected(viewer, shapes, pair, press):
    viewer.add_image(draw((150, 200), FIVE))
    shapes.run(wait=True)
    for selecting, rows in ((shapes, (4, 6)), (pair, (4, 3)), (shapes, (3, 3))):
        selecting.space.select(selecting.result.table.droplet[:1])
        press(Qt.Key.Key_Delete)
        assert (len(shapes.result.table), len(pair.result.table)) == rows
    pair.space.undo()  # so that only one widget asks about corrections when the viewer closes


def test_the_canvas_goes_to_the_widget_in_front(viewer, pair, train_movie, tmp_path, qtbot):
    qtbot.wait(50)
    shapes = shapes_widget(viewer)
    shapes.open(write_video(tmp_path / "a.mp4", train_movie[:3]), wait=True)
    shapes.run(wait=True)
    movie = shapes.input.current

    def view():
        pair.surfaces.reading.wait()
        drawn = [name in viewer.layers for name in ("Droplet outlines", SURFACES)]
        return viewer.dims.ndisplay, movie.visible, *drawn

    assert view() == (2, True, True, False)
    volumes_widget(viewer)
    qtbot.waitUntil(lambda: view() == (3, False, False, True))
    shapes_widget(viewer)
    qtbot.waitUntil(lambda: view() == (2, True, True, False))


def test_a_second_widget_keeps_the_window_and_the_first_keeps_off_the_canvas(
    viewer, shapes, train_movie, qtbot, tmp_path
):
    viewer.add_image(train_movie[0])
    shapes.run(wait=True)
    qtbot.wait(50)
    height = shapes.window().height()
    widget = viewer.window.add_plugin_dock_widget("napari-droptrack", "Drop Volumes")[1]
    qtbot.wait(100)
    assert widget.window().height() == height
    field = np.pad(np.ones((4, 5, 6)), 3)
    np.save(tmp_path / "a.npy", field)
    widget.open(tmp_path / "a.npy", wait=True)
    layer = viewer.add_image(np.stack([field, field]))
    widget.run(wait=True)
    viewer.layers.remove(layer)
    qtbot.wait(100)
    assert ("Droplet outlines" in viewer.layers, viewer.dims.ndisplay) == (False, 3)


def test_a_corrected_project_reopens_in_the_right_widget(viewer, pair, shapes, tmp_path):
    pair.space.select([drop_at(pair, frame=0, x=10)])
    pair.delete_track.click()
    pair.files.save_project(tmp_path / "a.droptrack")
    corrected = pair.result.table
    shapes.open(tmp_path / "a.droptrack", wait=True)
    pair.surfaces.reading.wait()
    assert (shapes.result, len(pair.results), pair.failure.text()) == (None, 2, "")
    pd.testing.assert_frame_equal(pair.result.table, corrected)

    (tmp_path / "pair.npy").rename(tmp_path / "moved.npy")
    viewer.open(tmp_path / "a.droptrack", plugin="napari-droptrack")
    pair.surfaces.reading.wait()
    assert "harmonics" in pair.failure.text() and "pair.npy" in pair.failure.text()
    assert drawn_at(viewer) == [30]
    pair.space.undo()
    assert drawn_at(viewer) == [10, 30]


def test_a_project_of_pictures_goes_to_droplet_shapes(viewer, widget, answers, tmp_path):
    dt.save_project(dt.analyze(draw((150, 200), FIVE)), tmp_path / "a.droptrack")
    answers.append("Go on without")
    widget.open(tmp_path / "a.droptrack", wait=True)
    assert (widget.result, len(shapes_widget(viewer).result.table)) == (None, 5)


def test_saved_corrections_are_not_replaced_without_a_word(pair, tmp_path, monkeypatch, qtbot):
    questions = []

    def answer_with(answer):
        monkeypatch.setattr(dialogs, "ask", lambda _, text, *__: questions.append(text) or answer)

    project = tmp_path / "out" / "analysis.droptrack"
    monkeypatch.setattr(dialogs, "choose_folder", lambda _, chosen: chosen(project.parent))
    monkeypatch.setattr(dialogs, "choose_destination", lambda _, chosen, *__: chosen(project))
    pair.space.correct(lambda run: run.without([0]))
    answer_with("Cancel")
    pair.run(wait=True)
    assert "not saved" in questions.pop()
    pair.export(project.parent, wait=True)
    pair.run(wait=True)
    assert (questions, pair.result.edits) == ([], ())

    pair.files.choose_project()
    assert "1 correction that this result lacks" in questions.pop()
    assert len(dt.load_project(project).edits) == 1
    answer_with("Replace")
    pair.exporting.choose()
    qtbot.waitUntil(lambda: not pair.runner.busy, timeout=60_000)
    assert "1 correction that this result lacks" in questions.pop()
    assert len(dt.load_project(project.with_name("corrected_1.droptrack")).edits) == 1
    assert project.with_name("report.html").exists()


def test_clearing_the_viewer_leaves_no_layer_behind(viewer, widget, qtbot):
    for times in (2, 4):
        viewer.add_image(RUN[:times])
        widget.run(wait=True)
    viewer.layers.clear()
    qtbot.wait(50)
    widget.surfaces.reading.wait()
    assert len(viewer.layers) == 0


def planar_case(folder, times):
    """A disc of 2 mm in a graded slab, which moves 1 mm a time. It is missing at time 0."""
    block = Block([1e-3 * np.cumsum(np.linspace(0.2, 0.3, 33)), 2.5e-4 * np.arange(17), [0, 0.1]])
    block.write_mesh(folder, {"zmin": "empty", "zmax": "empty"})
    for step, time in enumerate(times):
        centre = np.array([1 + step, 2]) * 1e-3

        def depth(points, centre=centre, radius=1e-3 * (step > 0)):
            return radius - np.linalg.norm(points[..., :2] - centre, axis=-1)

        write_field(folder, time, block.fractions(depth))
    return folder


def test_a_planar_case_shows_outlines_its_box_its_time_its_fields_and_units(
    viewer, widget, tmp_path
):
    case = planar_case(tmp_path / "run", ["0", "0.1", "0.25"])
    shutil.copy(case / "0.25" / "alpha.water", case / "0.25" / "p_rgh")
    widget.open(case, wait=True)
    overlays, outlines = viewer.canvas.overlays, viewer.layers[SURFACES]
    assert (viewer.dims.ndisplay, overlays.text.text) == (2, "t = 0.25 s")
    assert (viewer.dims.axis_labels, overlays.axes.visible) == (("time", "y", "x"), True)
    assert np.ptp(outlines.data[:, 0] * outlines.scale, axis=0) == approx([2000] * 2, rel=0.03)
    assert np.ptp(viewer.layers[DOMAIN].extent.world, axis=0)[1:] == approx([4000, 8050], rel=0.01)
    centre = np.array(outlines.data_to_world(outlines.data[:, 0].mean(axis=0)))
    clicked = [widget.surfaces.droplet_at(np.add(centre, [0, away]), None) for away in (800, 1200)]
    assert clicked == [1, None]
    viewer.dims.set_current_step(0, 0)
    widget.surfaces.reading.wait()
    assert (overlays.text.text, len(outlines.data)) == ("t = 0 s", 0)

    choices = map(widget.field_choice.itemText, range(widget.field_choice.count()))
    assert list(choices) == ["automatic", "alpha.water", "p_rgh"]
    widget.show_panel(widget.table)
    rows, across = widget.table.rows, (Qt.Orientation.Horizontal, Qt.ItemDataRole.DisplayRole)
    headings = {rows.headerData(column, *across) for column in range(rows.columnCount())}
    assert {"time (s)", "x (m)", "volume (m³ per m of depth)"} <= headings
    widget.files.close_chosen()
    assert (overlays.text.visible, len(viewer.layers)) == (False, 0)
    assert viewer.scene.camera.orientation2d == ("down", "right")


def test_a_2d_layer_keeps_its_picture_under_the_outlines(viewer, widget):
    layer = viewer.add_image(RUN[:, 10], scale=(1, 2, 2))
    widget.form.set(geometry="planar")
    widget.run(wait=True)
    outlines = viewer.layers[SURFACES]
    assert widget.result.table.diameter.tolist() == approx([20] * 3, rel=0.02)
    assert outlines.data_to_world(outlines.data[:, 0].mean(axis=0)) == approx((20, 44), abs=0.3)
    assert layer.visible


def test_a_run_that_was_sent_to_forecast_is_followed_in_its_folder(viewer, widget, tmp_path, qtbot):
    widget.open(planar_case(tmp_path / "run", "012"), wait=True)
    widget.send_to_forecast()
    mixer = mixer_widget(viewer)
    mixer.follow.setChecked(True)
    shutil.copytree(tmp_path / "run" / "2", tmp_path / "run" / "3")
    qtbot.waitUntil(lambda: mixer.state.selected_case.table.ND.tolist() == [0, 1, 1, 1])
    mixer.follow.setChecked(False)
    mixer.add_run(planar_case(tmp_path / "other", "01"), wait=True)
    assert [(case.name, len(case)) for case in mixer.state.cases] == [("run", 4), ("other", 2)]
