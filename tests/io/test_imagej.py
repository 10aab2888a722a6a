"""ROIs and labels as ImageJ itself opens and measures them."""

import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import roifile
import tifffile
from pytest import approx

import napari_droptrack as dt
from napari_droptrack.io import imagej
from napari_droptrack.results.pictures import labels
from napari_droptrack.simulate.targets import draw

JAR = Path(os.environ.get("IMAGEJ_JAR", "/usr/share/java/ij.jar"))
needs_imagej = pytest.mark.skipif(
    not (JAR.exists() and shutil.which("java")), reason="ImageJ is not installed"
)
WIDTH_UM, HEIGHT_UM, INTERVAL_S = 2.0, 2.5, 0.004

# What a user does: open the pictures, open the ROIs in the ROI Manager, and press Measure.
MACRO = """
run("Set Measurements...", "area mean modal centroid redirect=None decimal=6");
jobs = split(File.openAsString(getArgument()), "\\n");
for (i = 0; i < jobs.length; i++) {
    job = split(jobs[i], "\\t");
    if (File.isDirectory(job[0])) File.openSequence(job[0]); else open(job[0]);
    if (job[2] != "0") Stack.setChannel(parseInt(job[2]));
    roiManager("Open", job[1]);
    roiManager("Measure");
    getPixelSize(unit, width, height);
    getDimensions(columns, rows, channels, slices, frames);
    for (row = 0; row < nResults; row++) {
        setResult("unit", row, unit);
        setResult("pixel_width", row, width);
        setResult("pixel_height", row, height);
        setResult("interval", row, Stack.getFrameInterval());
        setResult("frames", row, frames);
    }
    saveAs("Results", job[3]);
    run("Clear Results");
    roiManager("Reset");
    close("*");
}
run("Quit");
"""


def movie():
    """Two drops that move, and grow brighter, so that no frame can pass for another."""
    frames = []
    for frame in range(5):
        drops = [(24.3, 22 + 7 * frame, 11), (58, 30.6 + 7 * frame, 15)]
        frames.append(draw((84, 110), drops, "bright", seed=frame) * (10 + frame) + 100)
    return np.array(frames).astype(np.uint16)


def write_stack(path, pixels, axes):
    metadata = {"axes": axes, "unit": "um", "finterval": INTERVAL_S}
    resolution = 1 / WIDTH_UM, 1 / HEIGHT_UM
    tifffile.imwrite(path, pixels, imagej=True, resolution=resolution, metadata=metadata)
    return path


def write_folder(folder, names):
    folder.mkdir()
    for name, picture in zip(names, movie(), strict=False):
        write_stack(folder / f"{name}.tif", picture, "YX")
    return folder


def inputs(folder):
    """Each input's path, and the settings that it is analysed with."""
    frames = movie()
    other = frames[::-1] // 2
    pairs = np.stack([other, frames], axis=1)
    tifffile.imwrite(folder / "plain.tif", frames, photometric="minisblack", metadata=None)
    return {
        "plain stack": (folder / "plain.tif", {}),
        "plain stack with an idle plane": (folder / "plain.tif", {"plane": 1}),
        "slices": (write_stack(folder / "z.tif", frames, "ZYX"), {}),
        "times": (write_stack(folder / "t.tif", frames, "TYX"), {}),
        "times and channels": (write_stack(folder / "tc.tif", pairs, "TCYX"), {"channel": 1}),
        "slices and channels": (write_stack(folder / "zc.tif", pairs, "ZCYX"), {"channel": 1}),
        "times and planes": (write_stack(folder / "tz.tif", pairs, "TZYX"), {"plane": 1}),
        "one plane of a stack": (folder / "z.tif", {"plane": 3, "axes": "ZYX"}),
        "one time as a plane": (folder / "t.tif", {"plane": 3, "axes": "ZYX"}),
        "numbered pictures": (write_folder(folder / "movie", ["f8", "f9", "f10", "f11"]), {}),
        "stills": (write_folder(folder / "stills", ["left", "middle", "right"]), {}),
        "single picture": (write_stack(folder / "one.tif", frames[2], "YX"), {}),
    }


INPUTS = [
    *("plain stack", "plain stack with an idle plane", "slices", "times", "times and channels"),
    *("slices and channels", "times and planes", "one plane of a stack", "numbered pictures"),
    *("one time as a plane", "stills", "single picture"),
]


def run_imagej(folder, jobs):
    (folder / "measure.ijm").write_text(MACRO)
    (folder / "jobs.txt").write_text("\n".join("\t".join(map(str, job)) for job in jobs))
    screen = ["xvfb-run", "-a"] if shutil.which("xvfb-run") else []
    java = ["java", f"-Duser.home={folder}", "-cp", JAR, "ij.ImageJ", "-port0"]  # a new instance
    command = [*screen, *java, "-macro", folder / "measure.ijm", folder / "jobs.txt"]
    subprocess.run(command, check=True, timeout=120)


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    """By input: our result, and ImageJ's Results table on the input and on our labels."""
    folder = tmp_path_factory.mktemp("imagej")
    results, jobs = {}, []
    for name, (path, settings) in inputs(folder).items():
        result = results[name] = dt.analyze(path, **settings)
        rois, stack = folder / f"{name}.zip", folder / f"{name} labels.tif"
        imagej.write_rois(result, rois)
        imagej.write_labels(result, stack)
        channel = settings.get("channel", -1) + 1
        jobs.append([path, rois, channel, folder / f"{name} on input.csv"])
        jobs.append([stack, rois, 0, folder / f"{name} on labels.csv"])
    write_large_labels(results["times"], folder / "large.tif")
    jobs.append([folder / "large.tif", folder / "times.zip", 0, folder / "large ids on labels.csv"])
    run_imagej(folder, jobs)
    return results, {path.stem: pd.read_csv(path) for path in folder.glob("*.csv")}


def write_large_labels(result, path):
    """With ids that do not fit in 16 bits."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(labels, "ids_of", lambda _: result.table.track.to_numpy() + 100_000)
        imagej.write_labels(result, path)


@needs_imagej
@pytest.mark.parametrize("name", INPUTS)
def test_measure_gives_our_areas_and_intensities(name, measured):
    results, tables = measured
    ours, theirs = results[name].table, tables[f"{name} on input"]
    assert len(ours) == 2 * results[name].source.frames
    assert theirs.Mean.tolist() == approx(ours.mean_intensity.tolist(), rel=1e-3)
    diameter = ours.get("diameter_um", ours.diameter_px)
    assert theirs.Area.tolist() == approx((np.pi / 4 * diameter**2).tolist(), rel=0.015)
    for axis, size in (("X", theirs.pixel_width), ("Y", theirs.pixel_height)):
        centres = ours[f"{axis.lower()}_px"]
        assert (theirs[axis] / size - 0.5).tolist() == approx(centres.tolist(), abs=0.15)


@needs_imagej
@pytest.mark.parametrize("name", INPUTS)
def test_each_roi_lies_on_its_label(name, measured):
    results, tables = measured
    ours, theirs = results[name].table, tables[f"{name} on labels"]
    expected = ours.get("track", ours.droplet) + 1
    assert theirs.Mode.tolist() == expected.tolist()
    assert theirs.Mean.tolist() == approx(expected.tolist(), rel=0.02)


@needs_imagej
@pytest.mark.parametrize(("name", "first_id"), [("times", 1), ("large ids", 100_001)])
def test_imagej_reads_the_labels_calibration(name, first_id, measured):
    results, tables = measured
    theirs = tables[f"{name} on labels"]
    calibration = theirs.iloc[0][["pixel_width", "pixel_height", "interval", "frames"]]
    assert calibration.tolist() == approx([WIDTH_UM, HEIGHT_UM, INTERVAL_S, 5])
    assert theirs.unit[0] in ("microns", "µm")
    ids = results["times"].table.track + first_id
    assert theirs.Mean.tolist() == approx(ids.tolist(), rel=0.02)


@pytest.fixture(scope="module")
def oblong(tmp_path_factory):
    return dt.analyze(write_stack(tmp_path_factory.mktemp("oblong") / "a.tif", movie(), "TYX"))


@pytest.mark.parametrize("write", [imagej.write_labels, write_large_labels])
def test_labels_keep_the_width_and_height_of_oblong_pixels_apart(write, oblong, tmp_path):
    write(oblong, tmp_path / "labels.tif")
    with tifffile.TiffFile(tmp_path / "labels.tif") as file:
        assert file.pages.first.resolution == approx((1 / WIDTH_UM, 1 / HEIGHT_UM))
        assert file.imagej_metadata["unit"] == "um"
        assert file.imagej_metadata["finterval"] == approx(INTERVAL_S)
        assert not file.is_bigtiff  # which ImageJ cannot open


def test_rois_have_a_stack_position_and_nothing_that_would_override_it(oblong, tmp_path):
    imagej.write_rois(oblong, tmp_path / "rois.zip")
    rois = roifile.roiread(tmp_path / "rois.zip")
    assert [roi.position for roi in rois] == (oblong.table.frame + 1).tolist()
    assert {(roi.c_position, roi.z_position, roi.t_position) for roi in rois} == {(0, 0, 0)}
