"""How cells are counted towards drops, on grids and on meshes, against known truth."""

import numpy as np
import pytest
import pyvista as pv
from pytest import approx

import napari_droptrack as dt
from napari_droptrack.simulate.solids import Body, fractions

CELL_M = 2e-4


def save_mesh(path, edges, values):
    """Save cells that have these edges along Z, Y and X, in units of CELL_M."""
    mesh = pv.RectilinearGrid(*(CELL_M * np.asarray(axis, float) for axis in edges[::-1]))
    mesh.cell_data["f"] = np.ravel(values).astype(float)
    mesh.save(path)
    return path


def cell_centres(edges):
    """Return the cells' centres as (Z, Y, X, 3)."""
    middles = [(axis[1:] + axis[:-1]) / 2 for axis in edges]
    return np.stack(np.meshgrid(*middles, indexing="ij"), axis=-1)


@pytest.mark.parametrize("level_unit", [1, CELL_M])
def test_a_level_set_on_a_graded_mesh_gives_the_true_sphere(level_unit, tmp_path):
    edges = [np.cumsum(np.linspace(0.8, 1.2, count)) for count in (21, 24, 28)]
    centre, radius = np.array([10.3, 12.1, 15.4]), 6
    distance = np.linalg.norm(cell_centres(edges) - centre, axis=-1) - radius
    path = save_mesh(tmp_path / "a.vtr", edges, level_unit * distance)
    (drop,) = dt.analyze_volume(path).table.itertuples()
    assert drop.volume / CELL_M**3 == approx(4 / 3 * np.pi * radius**3, rel=0.015)
    assert drop.area / CELL_M**2 == approx(4 * np.pi * radius**2, rel=0.015)
    assert np.array([drop.z, drop.y, drop.x]) / CELL_M == approx(centre, abs=0.05)


def test_the_level_set_of_a_small_drop_is_corrected_for_curvature():
    centre, radius = np.array([6.3, 7.1, 8.4]), 3
    offsets = np.moveaxis(np.indices((13, 15, 17)), 0, -1) - centre
    table = dt.analyze_volume(np.linalg.norm(offsets, axis=-1) - radius).table
    assert table.volume.tolist() == approx([4 / 3 * np.pi * radius**3], rel=0.012)


def test_a_thin_drop_is_not_thickened_by_its_partly_filled_cells():
    body = Body.spheroid((5.3, 11.2, 12.6), 4, aspect=0.3)
    (drop,) = dt.analyze_volume(fractions((12, 24, 26), [body])).table.itertuples()
    assert drop.thickness / drop.length == approx(0.3, rel=0.02)


@pytest.mark.parametrize("on_mesh", [False, True])
def test_a_film_of_cells_between_two_drops_is_divided_equally(on_mesh, tmp_path):
    field = np.zeros((9, 10, 16))
    field[2:6, 3:8, 2:6] = 1
    field[2:6, 3:8, 6] = 0.4
    field[2:6, 3:8, 7:13] = 1
    if on_mesh:  # One wider layer of empty cells makes it a mesh.
        edges = [np.r_[-3, 1:10], np.arange(11), np.arange(17)]
        table = dt.analyze_volume(save_mesh(tmp_path / "a.vtr", edges, field)).table
    else:
        table = dt.analyze_volume(field, spacing=(CELL_M,) * 3).table
    assert sorted(table.volume / CELL_M**3) == approx([20 * 4.2, 20 * 6.2])


def test_touching_labels_on_a_mesh_stay_two_drops(tmp_path):
    labels = np.zeros((9, 10, 16))
    labels[2:6, 3:8, 2:6], labels[2:6, 3:8, 6:13] = 4, 9
    edges = [np.r_[-3, 1:10], np.arange(11), np.arange(17)]
    table = dt.analyze_volume(save_mesh(tmp_path / "a.vtr", edges, labels), holds="labels").table
    assert sorted(table.volume / CELL_M**3) == approx([20 * 4, 20 * 7])


def test_the_lesser_phase_of_a_refined_mesh_is_that_of_less_volume_not_of_fewer_cells(tmp_path):
    edges = [np.r_[-20, 0 : count + 1, count + 30] for count in (14, 15, 16)]
    field = np.pad(np.ones((14, 15, 16)), 1)
    table = dt.analyze_volume(save_mesh(tmp_path / "a.vtr", edges, field), holds="fraction").table
    assert (table.volume / CELL_M**3).tolist() == approx([14 * 15 * 16])


def test_a_change_from_fine_to_coarse_cells_is_no_wall(tmp_path):
    """The fine cells have hanging nodes, as adaptive refinement leaves them."""
    body = Body.spheroid((8.2, 9.3, 9.6), 5)
    blocks = []
    for side, start, shape in ((1.0, 0, (17, 19, 10)), (0.5, 10, (34, 38, 18))):
        first_centre = np.array([0, 0, start]) + side / 2
        moved = body._replace(centre=tuple(body.centre - first_centre))
        block = pv.ImageData(
            dimensions=np.add(shape[::-1], 1), spacing=(side,) * 3, origin=(start, 0, 0)
        )
        block.cell_data["f"] = fractions(shape, [moved], (side,) * 3).ravel()
        blocks.append(block.cast_to_unstructured_grid())
    pv.merge(blocks).save(tmp_path / "a.vtu")
    (drop,) = dt.analyze_volume(tmp_path / "a.vtu").table.itertuples()
    assert not drop.wall
    assert drop.volume == approx(body.volume, rel=0.01)
    assert drop.area == approx(body.area, rel=0.03)


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_an_8_bit_drop_that_fills_no_cell_keeps_its_volume(dtype):
    field = fractions((8, 9, 10), [Body.spheroid((3.5, 4.4, 5.5), 1.2)])
    assert 0.5 < field.max() < 0.97
    table = dt.analyze_volume(np.round(255 * field).astype(dtype), holds="fraction").table
    assert table.volume.tolist() == approx([field.sum()], rel=0.01)


def test_a_dim_drop_beside_a_bright_one_has_the_same_size_on_either_side():
    bodies = [Body.spheroid((10.2, 11.4, 9.3), 5), Body.spheroid((10.6, 11.1, 24.2), 5)]
    dim, bright = (fractions((21, 23, 34), [body]) for body in bodies)
    stack = 20 + 70 * dim + 200 * bright + np.random.default_rng(2).normal(0, 3, dim.shape)
    volumes, mirrored = (
        sorted(dt.analyze_volume(values, holds="intensity").table.volume)
        for values in (stack, stack[..., ::-1])
    )
    assert volumes == approx([body.volume for body in bodies], rel=0.05)
    assert mirrored == approx(volumes, rel=1e-5)
