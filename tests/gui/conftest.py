import napari
import pytest

from napari_droptrack.gui import dialogs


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
