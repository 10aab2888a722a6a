"""The drops of a 3-D field do not depend on its orientation, its units or its container."""

import numpy as np
import pytest
import pyvista as pv
import tifffile
from pytest import approx
from scipy import ndimage

import napari_droptrack as dt

SHAPE = (20, 26, 34)
SPACING = np.array([1.25, 1.0, 0.75])
SAMPLES_PER_CELL = 4  # along each axis, so that a fraction is a multiple of 1/64
RNG = np.random.default_rng(11)
# Centres and semi-axes in cells: two drops under a cell apart, a tiny one, and one cut by a wall.
CENTRES = np.array([(7, 8, 8), (7.6, 9, 18.4), (15, 19, 7), (13, 23.5, 26)])
CENTRES += RNG.uniform(-0.1, 0.1, CENTRES.shape)
SEMI_AXES = np.array([(4, 5, 5.5), (3.5, 4.5, 4.1), (1.4, 1.8, 2.2), (3, 4.5, 5)])


def depths(samples_per_cell=1):
    """For each drop, about how many cells inside it each sample lies."""
    indices = np.moveaxis(np.indices(np.multiply(SHAPE, samples_per_cell)), 0, -1)
    positions = (indices + 0.5) / samples_per_cell - 0.5
    return np.array(
        [
            semi_axes.min() * (1 - np.linalg.norm((positions - centre) / semi_axes, axis=-1))
            for centre, semi_axes in zip(CENTRES, SEMI_AXES, strict=True)
        ]
    )


def ragged_field(shape, seed):
    """Blobs of every size and shape, which lie above zero."""
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), 1.5)
    return noise / noise.std() - 1.2


def make_fields():
    inside = depths(SAMPLES_PER_CELL).max(axis=0) > 0
    blocks = [side for cells in SHAPE for side in (cells, SAMPLES_PER_CELL)]
    fraction = inside.reshape(blocks).mean(axis=(1, 3, 5))
    depth = depths()
    level_set = depth.max(axis=0)
    labels = np.where(level_set > 0, depth.argmax(axis=0) + 1, 0)
    brightness = np.array([0, 170, 90, 170, 130])[labels]
    stack = 30 + ndimage.gaussian_filter(brightness.astype(float), 0.5) + RNG.normal(0, 4, SHAPE)
    return {
        "fraction": fraction,
        "diffuse fraction": ndimage.gaussian_filter(fraction, 0.5),
        "fraction from 0 to 192": 192 * fraction,
        "level set": level_set,
        "labels": labels,
        "ragged labels": ndimage.label(ragged_field(SHAPE, seed=1) > 0)[0],
        "mask": level_set > 0,
        "intensity": stack.round(),
    }


FIELDS = make_fields()


def figures(source, cell_length=1.0, **settings):
    """The figures that must not change, with lengths in units of `cell_length`."""
    run = dt.analyze_volume(source, **settings)
    drops = run.table.sort_values(["volume", "area"])
    found = {
        "count": run.summary["count"],
        "volumes": drops.volume.to_numpy() / cell_length**3,
        "areas": drops.area.to_numpy() / cell_length**2,
        "sphericities": drops.sphericity.to_numpy(),
        "at walls": drops.wall.to_numpy(float),
    }
    for name, value in run.summary["sizes"].items():
        if name.endswith("_um"):  # only a container that states its unit has these twins
            continue
        is_diameter = name.startswith("d")
        found[name] = value / cell_length if is_diameter else value
    return found


def assert_same(found, expected, surface_tolerance=1e-5):
    assert found.keys() == expected.keys()
    assert len(expected["volumes"]) >= 3
    for name, value in expected.items():
        tolerance = surface_tolerance if name in ("areas", "sphericities") else 1e-5
        assert found[name] == approx(value, rel=tolerance), name


def rectilinear(values, edges):
    """A VTK grid whose cells have these edges along Z, Y and X."""
    grid = pv.RectilinearGrid(*edges[::-1])
    grid.cell_data["f"] = values.ravel().astype(float)
    return grid


def even_edges():
    return [side * np.arange(cells + 1) for side, cells in zip(SPACING, SHAPE, strict=True)]


def graded_edges():
    """Cells grow along Z and Y, so that the field has to be read as a mesh."""
    z, y, x = even_edges()
    return [z * (1 + z / 60), y * (1 + y / 90), x]


def saved(data, path):
    data.save(path)
    return path


@pytest.mark.parametrize("name", FIELDS)
def test_mirroring_changes_nothing(name):
    expected = figures(FIELDS[name], spacing=tuple(SPACING))
    for axis in range(3):
        assert_same(figures(np.flip(FIELDS[name], axis), spacing=tuple(SPACING)), expected)


@pytest.mark.parametrize("name", FIELDS)
def test_a_swap_of_axes_changes_nothing(name):
    expected = figures(FIELDS[name], spacing=tuple(SPACING))
    for order in ([2, 1, 0], [1, 2, 0]):
        swapped = FIELDS[name].transpose(order)
        assert_same(figures(swapped, spacing=tuple(SPACING[order])), expected)


def test_a_large_noisy_stack_is_the_same_when_mirrored():
    shape = (50, 64, 70)
    glow = np.clip(0.5 + 2 * ragged_field(shape, seed=2), 0, 1)
    stack = np.round(30 + 150 * glow + np.random.default_rng(3).normal(0, 4, shape))
    expected = figures(stack, holds="intensity")
    assert_same(figures(stack[::-1, ::-1, ::-1], holds="intensity"), expected)


@pytest.mark.parametrize("name", FIELDS)
def test_metres_give_the_same_drops_as_cells(name):
    cell_length = 3e-7
    values = FIELDS[name] * cell_length if name == "level set" else FIELDS[name]
    in_metres = figures(values, cell_length, spacing=tuple(SPACING * cell_length))
    assert_same(in_metres, figures(FIELDS[name], spacing=tuple(SPACING)))


@pytest.mark.parametrize("name", ["fraction", "level set", "labels", "intensity"])
def test_reversed_time_gives_the_same_drops_at_each_time(name):
    first = FIELDS[name]
    run = np.stack([first, np.roll(first, 2, axis=2), np.roll(first, (1, -2), axis=(0, 1))])
    forward, backward = dt.analyze_volume(run).table, dt.analyze_volume(run[::-1]).table
    backward["frame"] = 2 - backward.frame
    columns = ["frame", "volume", "area", "sphericity"]
    assert len(forward) >= 9
    assert backward.sort_values(columns)[columns].to_numpy() == approx(
        forward.sort_values(columns)[columns].to_numpy(), rel=1e-5
    )


@pytest.mark.parametrize("name", ["diffuse fraction", "labels", "mask"])
def test_a_shift_through_periodic_sides_changes_nothing(name):
    settings = {"spacing": tuple(SPACING), "periodic": "xyz"}
    shifted = np.roll(FIELDS[name], (12, 17, 21), axis=(0, 1, 2))
    assert_same(figures(shifted, **settings), figures(FIELDS[name], **settings))


@pytest.mark.parametrize("name", ["fraction from 0 to 192", "labels", "mask", "intensity"])
def test_the_number_type_changes_nothing(name):
    expected = figures(FIELDS[name].astype(np.float64))
    for dtype in (np.float32, np.uint8, ">i2"):
        assert_same(figures(FIELDS[name].astype(dtype)), expected)


@pytest.mark.parametrize("name", ["fraction", "level set", "labels", "intensity"])
def test_every_container_gives_the_same_drops(name, tmp_path):
    values = FIELDS[name].astype(np.float32)
    expected = figures(values, spacing=tuple(SPACING))

    np.save(tmp_path / "a.npy", np.asfortranarray(values))
    assert_same(figures(tmp_path / "a.npy", spacing=tuple(SPACING)), expected)

    metadata = {"axes": "ZYX", "unit": "um", "spacing": SPACING[0]}
    resolution = (1 / SPACING[2], 1 / SPACING[1])
    tifffile.imwrite(
        tmp_path / "a.tif", values, imagej=True, resolution=resolution, metadata=metadata
    )
    assert_same(figures(tmp_path / "a.tif"), expected)

    image = pv.ImageData(
        dimensions=np.add(SHAPE[::-1], 1), spacing=SPACING[::-1], origin=(5, -9, 2)
    )
    image.cell_data["f"] = values.ravel()
    grid = rectilinear(values, even_edges())
    containers = {"a.vti": image, "a.vtr": grid, "a.vtu": shuffled(grid)}
    for file_name, data in containers.items():
        assert_same(figures(saved(data, tmp_path / file_name)), expected)


def shuffled(grid):
    """The same cells as an unstructured grid, in a random order."""
    mesh = grid.cast_to_unstructured_grid()
    order = np.random.default_rng(5).permutation(mesh.n_cells)
    corners = mesh.cell_connectivity.reshape(-1, 8)[order]
    reordered = pv.UnstructuredGrid({mesh.celltypes[0]: corners}, mesh.points)
    reordered.cell_data["f"] = mesh.cell_data["f"][order]
    return reordered


@pytest.mark.parametrize("name", ["diffuse fraction", "level set", "labels"])
def test_a_graded_mesh_gives_the_same_drops_however_it_is_stored(name, tmp_path):
    values = FIELDS[name]
    z, y, x = edges = graded_edges()
    holds = {"holds": "labels"} if name == "labels" else {}
    expected = figures(saved(rectilinear(values, edges), tmp_path / "a.vtr"), **holds)
    variants = {
        "mirrored.vtr": rectilinear(values[::-1, :, ::-1], [-z[::-1], y, -x[::-1]]),
        "swapped.vtr": rectilinear(values.transpose(2, 0, 1), [x, z, y]),
        "shuffled.vtu": shuffled(rectilinear(values, edges)),
    }
    for file_name, data in variants.items():
        # VTK cuts each cell's part of a surface into triangles in a way that depends on its pose.
        found = figures(saved(data, tmp_path / file_name), **holds)
        assert_same(found, expected, surface_tolerance=0.01)

    cell_length = 3e-7
    scaled = values * cell_length if name == "level set" else values
    in_metres = rectilinear(scaled, [cell_length * axis for axis in edges])
    assert_same(figures(saved(in_metres, tmp_path / "m.vtr"), cell_length, **holds), expected)
