"""Fields as solvers and microscopes save them, through Python and the commands."""

import json
import sys

import numpy as np
import pandas as pd
import pytest
import pyvista as pv
import tifffile
from helpers import SHARED, real_data
from pytest import approx

import napari_droptrack as dt
from napari_droptrack.simulate.solids import Body, fractions

BODIES = [Body.spheroid((8, 9, 9), 5), Body.spheroid((9, 10, 22), 4, 1.5, (0, 1, 1))]
FIELD = fractions((18, 20, 30), BODIES)
VOLUMES = np.array([body.volume for body in BODIES])
SIDE = 1e-4  # m


def image(field=FIELD):
    grid = pv.ImageData(
        dimensions=np.add(field.shape[::-1], 1), spacing=(SIDE,) * 3, origin=(1, 2, 3)
    )
    grid.cell_data["p"] = np.arange(field.size) * 1.5
    grid.cell_data["alpha.oil"] = field.ravel()
    return grid


def on_points():
    grid = pv.ImageData(
        dimensions=FIELD.shape[::-1], spacing=(SIDE,) * 3, origin=np.add((1, 2, 3), SIDE / 2)
    )
    grid.point_data["f"] = FIELD.ravel()
    return grid


def graded():
    """With each of the first eight layers of cells split in two."""
    rows = np.r_[np.arange(8).repeat(2), 8:18]
    x, y = (start + SIDE * np.arange(count + 1) for start, count in ((1, 30), (2, 20)))
    grid = pv.RectilinearGrid(x, y, 3 + SIDE * np.r_[0:8:0.5, 8:19])
    grid.cell_data["f"] = FIELD[rows].ravel()
    return grid


def in_two_parts():
    """As a parallel run leaves it, with the cut through a drop."""
    mesh = graded().cast_to_unstructured_grid()
    left = mesh.cell_centers().points[:, 0] < 1 + 9 * SIDE
    return pv.merge([mesh.extract_cells(left), mesh.extract_cells(~left)], merge_points=False)


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("a.vti", image),
        ("a.vti", on_points),
        ("a.vtk", image),
        ("a.vtr", graded),
        ("a.vtu", in_two_parts),
        ("a.vtm", lambda: pv.MultiBlock([graded(), pv.Plane()])),
        ("a.vtu", lambda: image().cast_to_unstructured_grid()),
        ("a.vtu", lambda: graded().to_tetrahedra(6)),
    ],
)
def test_vtk_files_of_every_kind(name, make, tmp_path):
    make().save(tmp_path / name)
    table = dt.analyze_volume(tmp_path / name).table.sort_values("x")
    assert table.volume.to_numpy() / SIDE**3 == approx(VOLUMES, rel=0.01)
    assert table.area.to_numpy() / SIDE**2 == approx([body.area for body in BODIES], rel=0.04)
    assert (table[["z", "y", "x"]].iloc[0] - [3, 2, 1]).to_numpy() / SIDE == approx(
        [8.5, 9.5, 9.5], abs=0.1
    )
    assert not (table.wall | table.unfamiliar).any()


def test_a_drop_on_the_wall_of_a_mesh(tmp_path):
    mesh = graded().cast_to_unstructured_grid()
    mesh.extract_cells(mesh.cell_centers().points[:, 0] > 1 + 9 * SIDE).save(tmp_path / "a.vtu")
    table = dt.analyze_volume(tmp_path / "a.vtu").table.sort_values("x")
    assert table.wall.tolist() == [True, False]
    assert table.area.iloc[0] / SIDE**2 == approx(2 * np.pi * 5 * 5.5, rel=0.06)


def test_the_field_is_asked_for_where_its_name_does_not_tell(tmp_path):
    grid = image()
    grid.cell_data["alpha.water"] = 1 - FIELD.ravel()
    grid.save(path := tmp_path / "a.vti")
    for field in (None, "T"):
        with pytest.raises(dt.InputError, match=r"one of: p, alpha\.oil, alpha\.water"):
            dt.analyze_volume(path, field=field)
    assert len(dt.analyze_volume(path, field="alpha.water").table) == 2


def test_a_collection_and_a_folder_have_their_times(tmp_path):
    times = {"0.5": FIELD, "2": 0 * FIELD, "10": FIELD}
    for time, field in times.items():
        image(field).save(tmp_path / f"run3_t{time}.vti")
    by_names = dt.analyze_volume(tmp_path).case.table.ND.to_dict()
    sets = "".join(f'<DataSet timestep="{float(t) / 2}" file="run3_t{t}.vti"/>' for t in times)
    (tmp_path / "run.pvd").write_text(
        f'<VTKFile type="Collection"><Collection>{sets}</Collection></VTKFile>'
    )
    assert by_names == {0.5: 2, 2: 0, 10: 2}
    assert dt.analyze_volume(tmp_path).case.table.ND.to_dict() == {0.25: 2, 1: 0, 5: 2}
    listing = tmp_path / "run.vti.series"
    files = [{"name": "run3_t2.vti", "time": 7}, {"name": "run3_t10.vti", "time": 8}]
    listing.write_text(json.dumps({"files": files}))
    assert dt.analyze_volume(listing).case.table.ND.to_dict() == {7: 0, 8: 2}


def test_a_listing_is_read_in_order_of_time(tmp_path):
    np.save(tmp_path / "late.npy", FIELD)
    np.save(tmp_path / "early.npy", 0 * FIELD)
    files = [{"name": "late.npy", "time": 3}, {"name": "early.npy", "time": 0.5}]
    (tmp_path / "run.series").write_text(json.dumps({"files": files}))
    assert dt.analyze_volume(tmp_path / "run.series").case.table.ND.to_dict() == {0.5: 0, 3: 2}


@real_data
def test_the_real_pipe_has_one_drop_of_its_own_volume():
    table = dt.analyze_volume(SHARED / "fields" / "openfoam_pipe").table
    assert table.time.tolist() == approx([0.02, 0.04, 0.06, 0.08, 0.1, 0.12])
    assert (table.volume / 6.5122e-9).tolist() == approx([1] * 6, rel=0.01)
    assert (table.track.nunique(), table.wall.all()) == (1, True)


def test_a_confocal_tiff_has_its_voxels_and_a_choice_of_channel(tmp_path):
    stack = np.round(200 * np.stack([0 * FIELD, FIELD], axis=1)).astype(np.uint8)
    about = {"axes": "ZCYX", "unit": "um", "spacing": 2}
    tifffile.imwrite(
        path := tmp_path / "a.tif", stack, imagej=True, resolution=(2, 2), metadata=about
    )
    with pytest.raises(dt.InputError, match="has 2 channels"):
        dt.analyze_volume(path)
    drops = dt.analyze_volume(path, field=1, threshold=100)
    assert (drops.length_unit, len(drops.times)) == ("um", 1)
    assert drops.table.volume.to_numpy() == approx(VOLUMES / 2, rel=0.06)


def test_a_tiff_over_time_has_its_interval_and_three_unequal_sides(tmp_path):
    about = {"axes": "TZYX", "unit": "um", "spacing": 2, "finterval": 0.25}
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, np.stack([FIELD] * 3), imagej=True, resolution=(4, 2), metadata=about)
    drops = dt.analyze_volume(path)
    assert (drops.times.tolist(), drops.time_unit) == ([0, 0.25, 0.5], "s")
    assert drops.table[["z", "y", "x"]].iloc[0].tolist() == approx([16, 4.5, 2.25], abs=0.02)


def test_bad_files_and_a_missing_extra_are_named(tmp_path, monkeypatch):
    image().save(path := tmp_path / "a.vti")
    (tmp_path / "cut.vti").write_bytes(path.read_bytes()[:3000])
    huge = path.read_bytes().replace(
        b'WholeExtent="0 30 0 20 0 18"', b'WholeExtent="0 3000 0 2000 0 1800"'
    )
    (tmp_path / "huge.vti").write_bytes(huge)
    causes = {
        "cut.vti": "cut.vti",
        "huge.vti": "past the limit",
        "": "no one series",
        "none.vti": "no such file",
    }
    for name, cause in causes.items():
        with pytest.raises(dt.InputError, match=cause):
            dt.analyze_volume(tmp_path / name)
    monkeypatch.setitem(sys.modules, "pyvista", None)
    with pytest.raises(dt.InputError, match='"fields" extra'):
        dt.analyze_volume(path)


def test_the_commands_agree_with_python_and_a_campaign_resumes(droptrack, tmp_path):
    run = np.stack([FIELD, np.roll(FIELD, 1, 2)])
    for name in "ab":
        np.save(tmp_path / f"{name}.npy", run)
    (tmp_path / "bad.npy").write_text("no")
    inputs = sorted(tmp_path.glob("*.npy"))
    command = "volumes", *inputs, "--out", tmp_path / "out", "--spacing", "2,1,1"
    status, said, error = droptrack(*command)
    assert (status, "2 of 3 inputs" in said, "bad.npy" in error) == (1, True, True)
    assert droptrack(*command)[1].count("done earlier") == 2
    table = dt.analyze_volume(run, spacing=(2, 1, 1)).table.astype({"kind": str})
    written = pd.read_csv(tmp_path / "out/a/drops.csv")
    pd.testing.assert_frame_equal(written, table, check_dtype=False, atol=1e-6)
    assert droptrack("case", inputs[0], "--out", tmp_path / "a.csv", "--spacing", "2,1,1")[0] == 0
    assert (tmp_path / "a.csv").read_text() == (tmp_path / "out/a/case.csv").read_text()
    assert [case.name for case in dt.read_cases(tmp_path / "out")] == ["a", "b"]
