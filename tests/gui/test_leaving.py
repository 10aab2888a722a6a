"""A scripted viewer that simply ends."""

import subprocess
import sys

SCRIPT = """
import napari
from napari_droptrack.simulate import targets
viewer = napari.Viewer()
viewer.add_image(targets.cells([0, 1, 2] * 4)[0])
widget = viewer.window.add_plugin_dock_widget("napari-droptrack", "Droplet Shapes")[1]
widget.run(wait=True)
widget.show_panel(widget.contents)
napari.qt.get_qapp().processEvents()
assert widget.space.state.highlight
"""


def test_a_script_that_leaves_droplets_highlighted_ends_cleanly():
    ended = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    assert ended.returncode == 0, ended.stderr
