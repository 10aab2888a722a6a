import numpy as np
import pandas as pd
import pytest
from pytest import approx
from qtpy.QtCore import QPoint, Qt

import napari_droptrack as dt
from napari_droptrack import samples
from napari_droptrack.gui.common.docks import mixer_widget, volumes_widget
from napari_droptrack.gui.volumes.surfaces import NAMES, SURFACES
from napari_droptrack.simulate.solids import Body, fractions

RUN = np.stack(
    [fractions((20, 20, 40), [Body.spheroid((10, 10, 10 + 4 * t), 5)] * (t != 2)) for t in range(4)]
)


@pytest.fixture
def widget(viewer):
    return volumes_widget(viewer)


def middle_of(layer):
    return layer.data_to_world(layer.data[0].mean(axis=0))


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
    widget.tabs.setCurrentWidget(widget.map)
    widget.select([2], reveal=True)
    widget.surfaces.reading.wait()
    assert viewer.dims.point[0] == 3
    assert widget.map.lit.get_xydata() == approx(widget.result.table[["z1", "z2"]][2:].to_numpy())
    canvas = viewer.window._qt_viewer.canvas.native
    for x, selected in ((38, []), (22, [2])):
        viewer.scene.camera.center = (10, 10, x)
        qtbot.wait(50)
        qtbot.mouseClick(
            canvas, Qt.MouseButton.LeftButton, pos=QPoint(canvas.width() // 2, canvas.height() // 2)
        )
        assert widget.selected_rows.tolist() == selected
    assert widget.input.file.name == "run.npy"


def test_from_the_sample_to_a_forecasts_case_and_files(viewer, widget, tmp_path):
    viewer.open_sample("napari-droptrack", "breakup")
    widget.run(wait=True)
    pd.testing.assert_frame_equal(widget.result.table, dt.analyze_volume(samples.FIELD).table)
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
