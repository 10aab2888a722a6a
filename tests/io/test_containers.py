"""One field gives the same drops in any of VTK's containers."""

import numpy as np
import pytest
import pyvista as pv
import tifffile
from helpers import SHARED, real_data
from pytest import approx
from vtkmodules import vtkIOParallelXML

import napari_droptrack as dt
from napari_droptrack.simulate.meshes import Block, spheres

CENTRE, RADIUS = np.array([8.3, 9.1, 7.6]), 5
BALL = spheres((CENTRE, RADIUS))
VOLUME, AREA = 4 / 3 * np.pi * RADIUS**3, 4 * np.pi * RADIUS**2
DUPLICATE, REFINED, HIDDEN = 1, 8, 32


def box(low=(0, 0, 0), high=(16, 18, 16), cell=1.0):
    edges = [np.arange(start, stop + cell / 2, cell) for start, stop in zip(low, high, strict=True)]
    image = pv.ImageData(dimensions=[len(axis) for axis in edges], spacing=(cell,) * 3, origin=low)
    image.cell_data["f"] = Block(edges).fractions(BALL).ravel()
    return image


def flagged(block, flag, is_flagged):
    """With these cells flagged, and filled with values that must not count."""
    chosen = is_flagged(block.cell_centers().points)
    block.cell_data["f"] = np.where(chosen, 1, block["f"])
    block.cell_data["vtkGhostType"] = (flag * chosen).astype(np.uint8)
    return block


def levels(is_blanked):
    coarse, fine = box(cell=2.0), box((2, 2, 2), (14, 16, 14), 0.5)
    if is_blanked:
        flagged(coarse, REFINED, lambda at: ((at > 2) & (at < [14, 16, 14])).all(axis=1))
    return pv.MultiBlock([coarse, pv.MultiBlock([fine, pv.Plane()])])


def with_ghost_layers():
    left = flagged(box(high=(10, 18, 16)), DUPLICATE, lambda at: at[:, 0] > 8)
    return pv.MultiBlock([left, flagged(box(low=(6, 0, 0)), DUPLICATE, lambda at: at[:, 0] < 8)])


def inside_out():
    mesh = box().to_tetrahedra(5)
    cells = mesh.cells.reshape(-1, 5).copy()
    cells[::2, 1:3] = cells[::2, 2:0:-1].copy()
    turned = pv.UnstructuredGrid(cells.ravel(), mesh.celltypes, mesh.points)
    turned.cell_data["f"] = mesh["f"]
    return turned


def with_its_boundary_listed():
    mesh = box().cast_to_unstructured_grid()
    return pv.merge([mesh, mesh.extract_surface(algorithm="dataset_surface")])


def level_set_on(mesh):
    mesh.clear_data()
    mesh["phi"] = -BALL(mesh.points)
    return mesh


def graded():
    axis = np.cumsum(np.linspace(0.6, 1, 22))
    return pv.RectilinearGrid(axis, axis, axis)


@pytest.mark.parametrize(
    ("suffix", "make"),
    [
        (".vtm", lambda: levels(is_blanked=False)),
        (".vtm", lambda: levels(is_blanked=True)),
        (".vtm", with_ghost_layers),
        (".vtm", lambda: pv.MultiBlock([box(high=(10, 18, 16)), box(low=(6, 0, 0))])),
        (".vti", lambda: flagged(box(), HIDDEN, lambda at: at[:, :2].max(axis=1) < 3)),
        (".vtu", inside_out),
        (".vtu", with_its_boundary_listed),
        (".vtr", lambda: level_set_on(graded())),
        (".vtu", lambda: level_set_on(graded().to_tetrahedra(6))),
        (".vtkhdf", lambda: box().cast_to_unstructured_grid()),
    ],
)
def test_one_sphere_counts_once(suffix, make, tmp_path):
    make().save(path := tmp_path / f"a{suffix}")
    (drop,) = dt.analyze_volume(path).table.itertuples()
    assert (drop.volume, drop.area) == (approx(VOLUME, rel=0.01), approx(AREA, rel=0.03))
    assert ([drop.x, drop.y, drop.z], drop.wall) == (approx(CENTRE, abs=0.05), False)


@pytest.mark.parametrize(
    ("suffix", "kind", "cast"),
    [
        (".pvti", "ImageData", "copy"),
        (".pvtr", "RectilinearGrid", "cast_to_rectilinear_grid"),
        (".pvts", "StructuredGrid", "cast_to_structured_grid"),
    ],
)
def test_a_folder_of_parallel_files_has_a_time_for_each_and_none_for_the_pieces(
    suffix, kind, cast, tmp_path
):
    for time in (2, 10):
        writer = getattr(vtkIOParallelXML, f"vtkXMLP{kind}Writer")()
        writer.SetInputData(getattr(box(), cast)())
        writer.SetFileName(str(tmp_path / f"t{time}{suffix}"))
        writer.Write()
    table = dt.analyze_volume(tmp_path).table
    assert (table.time.tolist(), table.volume.tolist()) == ([2, 10], approx([VOLUME] * 2, rel=0.01))


@pytest.mark.parametrize("grading", [0, 1e-3])
def test_point_data_keeps_small_drops_and_narrow_gaps(grading, tmp_path):
    values = np.zeros((9, 10, 16))
    values[2:6, 2:6, 2:6] = values[2:6, 2:6, 7:11] = values[4, 4, 13] = 1
    axes = [np.arange(count) * (1 + grading * 5 * np.arange(count)) for count in (16, 10, 9)]
    grid = pv.RectilinearGrid(*axes)
    grid["f"] = values.ravel()
    grid.save(tmp_path / "a.vtr")
    table = dt.analyze_volume(tmp_path / "a.vtr", holds="fraction").table
    assert sorted(table.volume) == approx([1, 64, 64], rel=250 * grading + 1e-6)


def test_a_tiff_that_states_time_is_planar_and_a_cameras_movie_is_sent_on(tmp_path):
    y, x = np.indices((30, 40))
    movie = np.float32([(6.5 - np.hypot(y - 15, x - 12 - 2 * t)).clip(0, 1) for t in range(8)])
    about = {"axes": "TYX", "unit": "um", "finterval": 0.25}
    tifffile.imwrite(
        path := tmp_path / "a.tif", movie, imagej=True, resolution=(2, 2), metadata=about
    )
    run = dt.analyze_volume(path)
    assert run.table.diameter_um.tolist() == approx([6] * 8, rel=0.01)
    assert run.tracks.velocity.tolist() == approx([4], rel=0.01)
    assert dt.analyze_volume(path, geometry="3d").source.frames == 1
    noisy = np.random.default_rng(0).normal(50 + 100 * movie, 5).astype(np.uint8)
    tifffile.imwrite(path, noisy, imagej=True, metadata=about)
    with pytest.raises(dt.InputError, match="no volume; use Droplet Shapes"):
        dt.analyze_volume(path)


@pytest.mark.parametrize(
    ("data", "cause"),
    [(pv.Plane(direction=(1, 1, 0)), "coordinate plane"), (pv.Line(), "points or lines")],
)
def test_what_is_no_field_is_refused(data, cause, tmp_path):
    data.cell_data["f"] = np.ones(data.n_cells)
    data.save(tmp_path / "a.vtp")
    with pytest.raises(dt.InputError, match=cause):
        dt.analyze_volume(tmp_path / "a.vtp")


@real_data
@pytest.mark.parametrize(
    ("name", "column", "expected"),
    [
        ("flat.vti", "diameter", [4e-3]),
        ("flat.vtu", "diameter", [4e-3]),
        ("pvti", "diameter", [16]),
        ("pvti/drop.pvti", "diameter", [16]),
        ("amr_overlap.vtm", "diameter", [16]),
        ("amr_flag8_coarse.vtm", "diameter", [12]),
        ("amr_flag8_coarse.vtm", "y", [16]),
        ("hidden.vti", "volume", [1077]),
        ("ls.vtr", "volume", [268]),
        ("pt.vtr", "frame", [0, 0, 0]),
    ],
)
def test_the_awkward_files(name, column, expected):
    table = dt.analyze_volume(SHARED / "awkward" / "fields" / name).table
    assert table[column].tolist() == approx(expected, rel=0.01)
