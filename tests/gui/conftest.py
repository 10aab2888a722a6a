import gc

import napari
import pytest

from napari_droptrack.gui.common import dialogs


@pytest.fixture(autouse=True, scope="module")
def quick_garbage_collection():
    """napari collects garbage whenever a layer goes, and would walk all that is imported."""
    gc.collect()
    gc.freeze()


@pytest.fixture(autouse=True)
def no_unexpected_failure(caplog):
    """The widgets show any exception as a message, so only their log can tell of a bug."""
    yield
    for record in (*caplog.get_records("setup"), *caplog.get_records("call")):
        if record.name == "napari_droptrack" and record.exc_info:
            raise record.exc_info[1]


@pytest.fixture
def answers(monkeypatch):
    """The user's answers to the next questions, in order."""
    queue = []
    monkeypatch.setattr(dialogs, "ask", lambda *_: queue.pop(0))
    return queue


@pytest.fixture
def viewer(qtbot, answers):
    viewer = napari.Viewer()
    viewer.window.resize(1366, 768)
    yield viewer
    answers.append("Discard")
    viewer.close()


@pytest.fixture
def shapes(viewer):
    return viewer.window.add_plugin_dock_widget("napari-droptrack", "Droplet Shapes")[1]


@pytest.fixture
def mixer(viewer):
    return viewer.window.add_plugin_dock_widget("napari-droptrack", "Mixer Forecast")[1]
