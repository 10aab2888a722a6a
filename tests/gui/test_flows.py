"""The counting lines of several streams, and the button that turns a train round."""

import numpy as np
from pytest import approx

from napari_droptrack.gui.shapes.drawing.overlays import GUIDES


def test_two_trains_of_equal_drops_have_a_line_each_and_one_click_turns_them(viewer, shapes):
    frame, y, x = np.indices((20, 112, 300))
    viewer.add_image(200 * (np.hypot(y % 56 - 27.5, (x - 48 * frame) % 60 - 23) < 14).astype("u1"))
    shapes.form.set(method="threshold")
    shapes.run(wait=True)
    guides = viewer.layers[GUIDES]
    assert [line[:, 0].mean() for line in guides.data] == approx([27.5, 83.5], abs=1)
    assert guides.text.values.tolist() == ["1", "2"]
    assert "right to left is a guess" in shapes.direction.question.text()

    shapes.direction.turn_button.click()
    frequencies = shapes.result.figures.value.filter(regex=r"stream_\d_frequency")
    assert frequencies.tolist() == approx([0.8, 0.8], rel=0.01)
    shapes.direction.stream.setCurrentText("1")
    shapes.direction.turn_button.click()
    frequencies = shapes.result.figures.value.filter(regex=r"stream_\d_frequency")
    assert frequencies.tolist() == approx([0.2, 0.8], rel=0.01)
    assert shapes.direction.isVisible()
    shapes.form.set(track=False)
    assert not shapes.direction.isVisible()
