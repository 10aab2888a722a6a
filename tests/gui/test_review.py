"""The verdict, the review by yes and no, assumptions, and corrections that outlive a run."""

import numpy as np
import pytest
from helpers import FIVE, on_grid, with_confidences
from pytest import approx
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QApplication

from napari_droptrack.gui.shapes.drawing.overlays import NAMES, SELECTION
from napari_droptrack.gui.shapes.review import open_doubts
from napari_droptrack.simulate.targets import draw

OUTLINES = NAMES["outline"]
# The networks are sure of one kind (0), and hesitate alike over droplets (1) and dirt (2).
KINDS = np.repeat([0, 1, 2], [20, 30, 30])
GRID = on_grid(np.concatenate([[0.998] * 20, *[np.linspace(0.4, 0.78, 30)] * 2]), KINDS)
IS_DROPLET = KINDS < 2
Y, N, S, Z = Qt.Key.Key_Y, Qt.Key.Key_N, Qt.Key.Key_S, Qt.Key.Key_Z
CONTROL = Qt.KeyboardModifier.ControlModifier


@pytest.fixture
def press(viewer, shapes, qtbot):
    """Press a key in whatever has the focus, as a keyboard does."""
    shapes.activateWindow()
    qtbot.waitUntil(shapes.isActiveWindow)
    return lambda *key: qtbot.keyClick(QApplication.focusWidget(), *key)


@pytest.fixture
def push(qtbot):
    def pushed(button):
        assert button.isVisible()
        qtbot.mouseClick(button, Qt.MouseButton.LeftButton)

    return pushed


@pytest.fixture
def hesitant(viewer, shapes):
    """Two stills, of which the second has all the doubtful outlines."""
    layer = viewer.add_image(np.zeros((2, 300, 500)), scale=(1, 2, 2), translate=(0, 50, -30))
    shapes.space.restore(with_confidences([GRID[:20], GRID[20:]], stills=True), layer)
    viewer.dims.set_point(0, 0)
    return shapes


def view_of(viewer):
    return (*viewer.scene.camera.center, viewer.scene.camera.zoom, *viewer.dims.point)


def test_a_few_keys_settle_the_doubtful_outlines(viewer, hesitant, press, push):
    view = view_of(viewer)
    assert "Reliable" not in hesitant.verdict.word.text()
    assert "may not be real" in hesitant.verdict.reason.text()
    assert "may not be real" not in hesitant.runner.message
    hesitant.form.field("pixel_size").setFocus()
    push(hesitant.review_button)
    asked = []
    while hesitant.review.yes.isVisible():
        droplet = hesitant.review.droplet
        asked.append(droplet)
        y, x, radius = GRID[droplet, :3]
        assert viewer.dims.point[0] == 1
        assert viewer.scene.camera.center[1:] == approx((2 * y + 50, 2 * x - 30), abs=0.5)
        assert 3 < min(viewer.canvas.size) / viewer.scene.camera.zoom / (4 * radius) < 8
        dash = viewer.layers[SELECTION].data[0]
        assert np.hypot(*(dash - (y, x)).T) == approx(radius, abs=0.1)
        assert droplet not in viewer.layers[OUTLINES].features.droplet.tolist()
        press(Y if IS_DROPLET[droplet] else N)
        assert len(hesitant.result.edits) == len(asked) < 30
    assert GRID[asked, 3].min() < hesitant.result.settings.min_confidence
    assert hesitant.review.question.text() == "More answers would not help."
    assert hesitant.result.table.droplet.tolist() == list(range(50))
    before = GRID[:, 3] >= hesitant.result.settings.min_confidence
    added, removed = (IS_DROPLET & ~before).sum(), (before & ~IS_DROPLET).sum()
    assert hesitant.runner.message.startswith(
        f"{len(asked)} answered; that added {added} outlines and removed {removed}. Now 50 droplets"
    )
    press(Y)
    assert len(hesitant.result.edits) == len(asked)
    push(hesitant.review.go_on)
    assert hesitant.review.droplet not in (None, *asked)
    press(Qt.Key.Key_Escape)
    assert view_of(viewer) == approx(view)
    assert (viewer.layers[OUTLINES].nshapes, viewer.layers[SELECTION].nshapes) == (20, 0)
    assert viewer.window.geometry()[2:] == (1366, 768)


def test_undo_asks_again_after_an_answer_or_a_skip(viewer, hesitant, press, push):
    push(hesitant.review_button)
    viewer.window._qt_viewer.canvas.native.setFocus()  # where napari has its own use for Y
    shown = []
    for key in (Y, S, N):
        shown.append((hesitant.review.droplet, len(hesitant.result.edits)))
        press(key)
    assert [edits for _, edits in shown] == [0, 1, 1]
    assert len({droplet for droplet, _ in shown}) == 3
    for earlier in reversed(shown):
        press(Z, CONTROL)
        assert (hesitant.review.droplet, len(hesitant.result.edits)) == earlier


def test_a_review_answers_for_a_selection_and_draws_what_comes_into_view(
    viewer, hesitant, press, push, qtbot
):
    push(hesitant.review_button)
    in_frame = (hesitant.result.table.frame == 1).sum()
    assert viewer.layers[OUTLINES].nshapes < in_frame / 2
    viewer.scene.camera.zoom /= 20
    qtbot.waitUntil(lambda: viewer.layers[OUTLINES].nshapes >= in_frame - 1)
    hesitant.space.select([79])
    press(N)
    assert hesitant.result.edits[0].no == (79,)


@pytest.mark.parametrize("way_out", ["another input", "removal"])
def test_a_review_ends_when_its_input_goes(viewer, hesitant, press, push, way_out, qtbot):
    push(hesitant.review_button)
    result = hesitant.result
    if way_out == "removal":
        viewer.layers.remove(hesitant.input.current)
    else:
        viewer.add_image(np.zeros((40, 60)))
    qtbot.waitUntil(lambda: OUTLINES not in viewer.layers)
    press(Y)
    assert not hesitant.review.isVisible()
    assert list(hesitant.results.values()) == [result]


def test_the_review_goes_on_to_a_broken_track(viewer, shapes, train_movie, press, push):
    viewer.add_image(train_movie)
    shapes.run(wait=True)
    assert (shapes.verdict.word.text(), shapes.review_button.isVisible()) == ("✓ Reliable", False)
    table = shapes.result.table
    track = table[table.track == table.query("counted").track.mode()[0]]
    shapes.space.correct(lambda result: result.without(track.droplet.iloc[9:]))
    shapes.editing.review.click()
    if shapes.review.to_doubts.isVisible():
        push(shapes.review.to_doubts)
    assert viewer.dims.point[0] == track.frame.iloc[8]
    assert shapes.review.hint.text().startswith("Its track ends in mid-picture")
    assert shapes.editing.isVisible()
    press(Y)
    assert (shapes.review.question.text(), len(shapes.result.edits)) == ("No doubt is left.", 1)
    press(Z, CONTROL)
    press(Qt.Key.Key_Delete)
    assert not shapes.result.table.droplet.isin(track.droplet).any()


def test_doubts_of_confidence_are_left_to_the_questions():
    result = with_confidences([on_grid([0.9999, 0.9999, 0.7])])
    assert result.doubts.droplet.tolist() == [2]
    assert open_doubts(result, skipped=()).empty


def test_the_inputs_that_need_a_look_are_named(viewer, shapes):
    viewer.add_image(draw((150, 200), []), name="empty")
    viewer.add_image(draw((150, 200), FIVE), name="five")
    shapes.run_all(wait=True)
    assert shapes.runner.message == "2 of 2 inputs are done. To check: empty."
    tips = [shapes.input.itemData(row, Qt.ItemDataRole.ToolTipRole) for row in (0, 1)]
    assert [tip.split(":")[0] for tip in tips] == ["Check", "Reliable"]
    icons = [shapes.input.itemIcon(row).pixmap(16).toImage() for row in (0, 1)]
    assert icons[0] != icons[1]
    shapes.comparing.present()
    assert shapes.comparing.results.item(0, 0).toolTip() == tips[0]


def test_slugs_ask_for_their_channel(viewer, shapes, qtbot):
    viewer.add_image(draw((80, 400), [(40, 60 + 90 * n, 20, 2.5, 0) for n in range(4)]))
    shapes.run(wait=True)
    (volume,) = shapes.sizes.figures.findItems("Volume", Qt.MatchFlag.MatchStartsWith)
    assert "as in a tube" in volume.toolTip(1)
    assert shapes.channel.isVisible()
    in_a_tube = shapes.result.figures.value.volume_px3
    qtbot.keyClicks(shapes.channel.depth_field, "10px\r")
    qtbot.keyClicks(shapes.channel.width_field, "26px\r")
    settings = shapes.result.settings
    assert (settings.channel_depth, settings.channel_width) == ("10px", "26px")
    assert shapes.result.figures.value.volume_px3 < 0.8 * in_a_tube
    viewer.add_image(draw((150, 200), FIVE))
    shapes.run(wait=True)
    assert (shapes.channel.isVisible(), shapes.channel.depth_field.text()) == (False, "")


def test_a_run_keeps_corrections_until_they_are_discarded(viewer, shapes):
    viewer.add_image(draw((150, 200), FIVE))
    shapes.run(wait=True)
    shapes.space.correct(lambda result: result.without([1]))
    kept = shapes.result.table.x_px.tolist()
    first_run = shapes.result.findings
    shapes.run(wait=True)
    assert shapes.result.findings.store is not first_run.store
    assert shapes.result.table.x_px.tolist() == approx(kept)
    assert shapes.runner.message.endswith("This run keeps your 1 correction.")
    assert shapes.space.state.unsaved
    shapes.editing.discard.click()
    assert len(shapes.result.table) == 5
    shapes.space.undo()
    assert shapes.result.table.x_px.tolist() == approx(kept)


@pytest.mark.parametrize("change", ["channel", "picture"])
def test_corrections_do_not_pass_to_other_pictures(viewer, shapes, answers, change):
    pictures = np.stack([draw((150, 200), FIVE, seed=seed) for seed in (0, 1)])
    layer = viewer.add_image(pictures)
    shapes.form.set(axes="CYX", channel=0)
    shapes.run(wait=True)
    shapes.space.correct(lambda result: result.without([1]))
    if change == "channel":
        shapes.form.set(channel=1)
    else:
        layer.data = pictures[::-1]
    answers.append("Cancel")
    shapes.run(wait=True)
    assert len(shapes.result.table) == 4
    answers.append("Discard")
    shapes.run(wait=True)
    assert (answers, shapes.result.edits, len(shapes.result.table)) == ([], (), 5)
