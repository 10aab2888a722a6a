import npe2
import pytest
from helpers import ROOT
from napari._app_model import get_app_model

from napari_droptrack.gui.common.docks import mixer_widget, shapes_widget
from napari_droptrack.gui.launch import add_widgets_and_samples


def finished(widget, qtbot):
    qtbot.waitUntil(lambda: not widget.runner.busy, timeout=60_000)
    return widget


def test_the_manifest_is_valid():
    manifest = npe2.PluginManifest.from_file(ROOT / "napari_droptrack" / "napari.yaml")
    manifest.validate_imports()
    assert [w.display_name for w in manifest.contributions.widgets] == [
        "Droplet Shapes",
        "Mixer Forecast",
        "Drop Volumes",
    ]


def test_a_sample_and_the_layers_menu(viewer, qtbot):
    viewer.open_sample("napari-droptrack", "emulsion")
    get_app_model().commands.execute_command("napari-droptrack.find").result()
    result = finished(shapes_widget(viewer), qtbot).result
    assert result.summary["count"] > 100
    assert result.summary["pixel_size_um"] == pytest.approx(0.5)


def test_a_mixer_sample_opens_its_widget(viewer):
    viewer.open_sample("napari-droptrack", "stirred")
    assert len(mixer_widget(viewer).state.cases) == 12


def test_the_bare_command_shows_both_widgets_in_a_small_window(viewer, qtbot):
    add_widgets_and_samples(viewer)
    assert finished(shapes_widget(viewer), qtbot).result.summary["count"] == 10
    assert len(viewer.window.dock_widgets) == 2
    assert viewer.window.geometry()[2:] == (1366, 768)
