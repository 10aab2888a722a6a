"""The figures of pictures and movies depend on the droplets, and on nothing else.

Mirroring, a swap of axes, other units, reversed time or another file must change none of them.
"""

import numpy as np
import pytest
import tifffile
from helpers import write_video
from PIL import Image
from pytest import approx
from scipy import special

import napari_droptrack as dt
from napari_droptrack.segmentation import labels
from napari_droptrack.simulate.targets import draw

SEEDS = range(3)
PIXEL_UM = (3, 2)  # height and width
EXACT = {"method": "threshold", "droplets": "bright"}


def ellipse(shape, y, x, radius, stretch=1.0, angle=0.0):
    """A soft-edged mask. Its centre and radius are in µm, on oblong pixels."""
    rows, columns = np.indices(shape) * np.reshape(PIXEL_UM, (2, 1, 1))
    offset = (columns - x + 1j * (rows - y)) * np.exp(-1j * angle)
    distance = np.hypot(offset.real / stretch, offset.imag * stretch)
    return special.ndtr((radius - distance) / 2)


def emulsion(seed):
    """Drops of many sizes and shapes in two brightnesses. The edge cuts some of them."""
    rng = np.random.default_rng(seed)
    picture = np.full((190, 400), 20.0)
    for row, column in np.ndindex(7, 9):
        y, x = 100 * np.array([row, column]) + rng.uniform(-8, 8, 2)
        shape = rng.uniform(18, 30), rng.uniform(1, 1.25), rng.uniform(0, np.pi)
        picture += rng.choice([140, 220]) * ellipse(picture.shape, y, x, *shape)
    return picture.round().astype(np.uint8)


def train(seed):
    """Drops of slightly different sizes, each with a satellite, that flow at a slant."""
    rng = np.random.default_rng(seed)
    radii = rng.uniform(26, 32, 9)
    frames = np.full((28, 50, 200), 20.0)
    for time, frame in enumerate(frames):
        for number, radius in enumerate(radii):
            x = 21.3 * time + 130 * (number - 5)
            frame += 200 * ellipse(frame.shape, 60 + 0.07 * x, x, radius, 1.1)
            frame += 200 * ellipse(frame.shape, 60 + 0.07 * x, x + 65, 7)
    return frames.round().astype(np.uint8)


def figures(source, pixel=PIXEL_UM, unit="um", **settings):
    pixel_size = " x ".join(f"{side}{unit}" for side in pixel)
    return dt.analyze(source, pixel_size=pixel_size, **EXACT | settings).figures.value


def assert_same(got, wanted, share=2e-3):
    """An assay's cut may lie anywhere between its two kinds, so their counts stand for it."""
    got, wanted = (values.drop("assay_cut", errors="ignore").to_dict() for values in (got, wanted))
    assert got == approx(wanted, rel=share, abs=1e-4)


@pytest.fixture(
    scope="module", params=[(make, seed) for make in (emulsion, train) for seed in SEEDS]
)
def scene(request):
    make, seed = request.param
    pixels = make(seed)
    wanted = figures(pixels, fps=500)
    # The scenes must reach the figures that could go wrong.
    assert wanted["count"] > 5
    assert ("copies_per_ul" if make is emulsion else "flow_rate_um3_per_s") in wanted
    return pixels, wanted


@pytest.mark.parametrize("axis", [-1, -2])
def test_mirrored(scene, axis):
    pixels, wanted = scene
    assert_same(figures(np.flip(pixels, axis), fps=500), wanted)


def test_with_swapped_axes(scene):
    pixels, wanted = scene
    assert_same(figures(pixels.swapaxes(-1, -2), PIXEL_UM[::-1], fps=500), wanted)


def test_in_other_units(scene):
    """The same pixels, a thousand times as large and filmed ten times as slowly."""
    pixels, wanted = scene
    factors = {"_um": 1e3, "_um3": 1e9, "_um_per_s": 1e2, "_um3_per_s": 1e8, "_hz": 0.1}
    factors |= {"fps": 0.1, "_per_ul": 1e-9}
    scale = [
        next((factors[end] for end in factors if name.endswith(end)), 1) for name in wanted.index
    ]
    assert_same(figures(pixels, unit="mm", fps=50) / scale, wanted, 1e-6)


@pytest.mark.parametrize("seed", SEEDS)
def test_played_backwards(seed):
    assert_same(figures(train(seed)[::-1], fps=500), figures(train(seed), fps=500))


def as_folder(frames, folder):
    for number, frame in enumerate(frames):
        Image.fromarray(frame).save(folder / f"frame_{number}.png")
    return folder


def as_file(name, write):
    def save(frames, folder):
        write(folder / name, frames)
        return folder / name

    return save


CONTAINERS = {
    "floats": lambda frames, _: frames.astype(np.float32),
    "16 bits": lambda frames, _: frames.astype(">u2"),
    "colour": lambda frames, _: frames[..., None].repeat(3, axis=-1),
    "folder": as_folder,
    "npy": as_file("movie.npy", np.save),
    "tiff": as_file("movie.tif", tifffile.imwrite),
    "video": as_file("movie.mkv", lambda path, frames: write_video(path, frames, "ffv1", "gray")),
}


@pytest.mark.parametrize("container", CONTAINERS)
def test_in_another_container(container, tmp_path):
    frames = train(0)
    assert_same(figures(CONTAINERS[container](frames, tmp_path), fps=500), figures(frames, fps=500))


def test_calibrated_by_the_file_or_by_hand(tmp_path):
    frames = train(0)
    metadata = {"axes": "TYX", "unit": "mm", "finterval": 1 / 500}
    per_mm = [1000 / side for side in PIXEL_UM[::-1]]
    tifffile.imwrite(tmp_path / "a.tif", frames, imagej=True, resolution=per_mm, metadata=metadata)
    assert_same(dt.analyze(tmp_path / "a.tif", **EXACT).figures.value, figures(frames, fps=500))


@pytest.mark.parametrize("turn", [np.flipud, np.fliplr, np.transpose])
def test_a_ragged_mask_has_as_many_pieces_whichever_way_up(turn, rng):
    for mask in rng.random((10, 12, 15)) > 0.6:
        assert (
            labels.connected_components(turn(mask)).max() == labels.connected_components(mask).max()
        )


@pytest.mark.parametrize("turn", [np.flipud, np.fliplr, np.transpose])
def test_the_networks_give_the_same_sizes_whichever_way_up(turn, rng):
    drops = [(35 + 65 * y, 35 + 65 * x, rng.uniform(12, 26)) for y, x in np.ndindex(2, 4)]
    picture = draw((140, 270), drops)
    names = ["count", "d10_px", "d32_px", "cv"]
    got, wanted = (dt.analyze(view).figures.value[names] for view in (turn(picture), picture))
    assert got.tolist() == approx(wanted.tolist(), rel=0.01)
    assert wanted["count"] == len(drops)
