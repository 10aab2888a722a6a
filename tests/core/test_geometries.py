"""Planar, axisymmetric, mirrored and cyclic fields, on even and graded cells."""

import numpy as np
import pytest
import pyvista as pv
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import ndimage

import napari_droptrack as dt
from napari_droptrack.results import wording
from napari_droptrack.simulate.meshes import Block, spheres, write_field

MM = 1e-3
R = 2 * MM
VOLUME, AREA = 4 / 3 * np.pi * R**3, 4 * np.pi * R**2
BALL = spheres(((0, 0, 0), R))
WEDGE = np.radians([-2.5, 2.5])
MIRROR = "symmetryPlane"
both_meshes = pytest.mark.parametrize("grading", [0, 0.2], ids=["even", "graded"])


def edges(low, high, grading=0.0, cell=0.35):
    even = np.linspace(low, high, round((high - low) / cell) + 1)
    return MM * (even + grading * (even - low) * (even - high) / (high - low))


@pytest.fixture
def foam(tmp_path):
    def analyse(block, *depths, options=None, **types):
        block.write_mesh(tmp_path, types)
        for step, depth in enumerate(depths):
            write_field(
                tmp_path, f"{step / 10:g}", block.fractions(depth, 8 if is_flat(block) else 4)
            )
        return dt.analyze_volume(tmp_path, **(options or {}))

    return analyse


def is_flat(block):
    return min(map(len, block.edges)) == 2


def assert_is_the_ball(run, centre=(0, 0, 0)):
    (drop,) = run.table.itertuples()
    assert drop.volume == approx(VOLUME, rel=0.01)
    assert drop.area == approx(AREA, rel=0.015)
    assert [drop.length, drop.thickness] == approx([2 * R] * 2, rel=0.015)
    assert [drop.x, drop.y, drop.z] == approx(centre, abs=0.02 * MM)
    assert (drop.wall, drop.unfamiliar, run.summary["count"]) == (False, False, 1)
    assert run.summary["volume"] == approx(VOLUME, rel=0.01)


@both_meshes
@pytest.mark.parametrize("cut", ["x", "xy", "xyz"])
def test_symmetry_planes_complete_the_drop_that_they_cut(cut, grading, foam):
    block = Block([edges(0 if axis in cut else -2.7, 3.1, grading) for axis in "xyz"])
    run = foam(block, BALL, **{f"{axis}min": MIRROR for axis in cut})
    assert_is_the_ball(run)
    assert f"{2 ** len(cut)} times the part" in run.figures.basis["count"]
    assert "mirrored in x = 0" in run.notes[0]


@both_meshes
def test_a_drop_off_the_plane_has_a_twin_in_the_whole(grading, foam):
    block = Block([edges(-8, 0, grading), edges(-2.7, 3), edges(-3, 2.6)])
    run = foam(block, spheres(((0, 0, 0), R), ((-5 * MM, 0, 0), R / 2)), xmax="symmetry")
    assert run.table.sort_values("volume").copies.tolist() == [2, 1]
    figures = run.figures.value
    assert (figures["count"], figures["count_in_domain"]) == (3, 2)
    assert figures["d10"] == approx((4 + 2 + 2) / 3 * MM, rel=0.01)
    assert figures["total_volume"] == approx(1.25 * VOLUME, rel=0.01)
    assert run.case.table.iloc[0].tolist() == approx([3, 1.5 * AREA], rel=0.02)
    assert sorted(run.case.volumes[0] / VOLUME) == approx([1 / 8, 1 / 8, 1], rel=0.02)


@both_meshes
def test_opposite_mirrors_are_no_walls_and_repeat_nothing(grading, foam):
    block = Block([edges(-3, 3, grading), edges(-5, 3), edges(-3, 3)])

    def pool_and_drop(points):
        return np.maximum(BALL(points), -4.05 * MM - points[..., 1])

    sides = dict.fromkeys(["xmin", "xmax", "ymin", "ymax", "zmin", "zmax"], MIRROR)
    run = foam(block, pool_and_drop, options={"leave_out": "largest"}, **sides)
    pool, drop = run.table.sort_values("y").itertuples()
    assert [pool.volume / MM**3, pool.area / MM**2] == approx([36 * 0.95, 36], rel=0.03)
    assert (pool.counted, drop.counted, run.table.wall.any()) == (False, True, False)
    assert (run.summary["count"], run.figures.basis["count"]) == (1, "of the domain")


@both_meshes
def test_a_drop_across_a_corner_of_two_cyclic_sides_is_one(grading, foam):
    block = Block([edges(0, 7, grading), edges(0, 6, grading), edges(-2.7, 3)])
    images = [((x * MM, y * MM, 0), R) for x in (0.6, 7.6) for y in (-0.8, 5.2)]
    run = foam(block, spheres(*images), **dict.fromkeys(["xmin", "xmax", "ymin", "ymax"], "cyclic"))
    assert_is_the_ball(run, (0.6 * MM, 5.2 * MM, 0))
    assert "periodic along x and y" in run.notes[0]


@both_meshes
@pytest.mark.parametrize("centre_mm", [1.85, 2, 2.1])
def test_a_drop_that_barely_reaches_a_cyclic_side_loses_nothing(centre_mm, grading, foam):
    block = Block([edges(0, 7, grading), edges(-3, 2.6), edges(-2.7, 3)])
    depth = spheres(*(((x * MM, 0, 0), R) for x in (centre_mm, centre_mm + 7)))
    assert_is_the_ball(foam(block, depth, xmin="cyclic", xmax="cyclic"), (centre_mm * MM, 0, 0))


@both_meshes
def test_a_jet_through_cyclic_sides_has_no_ends(grading, foam):
    block = Block([edges(0, 5, grading), edges(-3, 3.4), edges(-3.3, 3)])

    def jet(points):
        return R - np.hypot(points[..., 1], points[..., 2])

    run = foam(block, jet, options={"leave_out": "largest"}, xmin="cyclic", xmax="cyclic")
    (drop,) = run.table.itertuples()
    assert [drop.volume, drop.area] == approx([np.pi * R**2 * 5e-3, 2 * np.pi * R * 5e-3], rel=0.01)
    assert (drop.wall, drop.counted) == (False, False)


def test_a_drop_keeps_its_shape_and_its_track_through_the_side_of_a_sector(foam):
    block = Block([edges(-2.6, 2.8), edges(2.5, 7.5), np.linspace(0, np.pi / 2, 23)], True)

    def at(degrees):
        angles = np.radians([degrees - 90, degrees, degrees + 90])
        return spheres(*(((0, 5 * MM * np.cos(a), 5 * MM * np.sin(a)), R) for a in angles))

    run = foam(block, *map(at, (50, 65, 80, 5, 20)), zmin="cyclic", zmax="cyclic")
    assert run.table.volume.tolist() == approx([VOLUME] * 5, rel=0.01)
    assert run.table.length.tolist() == approx([2 * R] * 5, rel=0.02)
    assert run.tracks.path.tolist() == approx([5 * MM * np.radians(60)], rel=0.02)
    assert "cyclic sector of 90°" in run.notes[0]


@both_meshes
def test_a_wedge_gives_the_revolved_drop_and_a_ring(grading, foam):
    block = Block([edges(-3, 9, grading, 0.2), edges(0, 6, grading, 0.2), WEDGE], True)

    def ball_and_ring(points):
        x, y, z = np.moveaxis(points, -1, 0)
        return np.maximum(BALL(points), MM - np.hypot(x - 6 * MM, np.hypot(y, z) - 4 * MM))

    run = foam(block, ball_and_ring, ymin="empty", zmin="wedge", zmax="wedge")
    table = run.table.sort_values("x")
    assert table.volume.tolist() == approx([VOLUME, 2 * np.pi**2 * 4 * MM**3], rel=0.01)
    assert table.area.tolist() == approx([AREA, 4 * np.pi**2 * 4 * MM**2], rel=0.01)
    assert table.ring_radius.tolist() == approx([0, 4 * MM], rel=0.02)
    assert table.y.tolist() == approx([0, 0], abs=1e-9)
    assert (table.unfamiliar.tolist(), table.wall.any()) == ([False, True], False)
    assert wording.answer(run).endswith("(axisymmetric)")


def test_a_wedge_with_a_symmetry_plane_and_its_export_to_vtk(foam, tmp_path):
    block = Block([edges(0, 3, 0.2, 0.2), edges(0, 3.4, 0, 0.2), WEDGE], True)
    assert_is_the_ball(foam(block, BALL, xmin=MIRROR, ymin="empty", zmin="wedge", zmax="wedge"))
    block.as_vtk(block.fractions(BALL, 8)).save(tmp_path / "a.vts")
    assert_is_the_ball(dt.analyze_volume(tmp_path / "a.vts", symmetry="xmin"))


def spheroid_section(along_cells=40, radial_cells=20):
    """The fractions of a spheroid with semi-axes of 12 along x and 8 across, as (r, x)."""
    r, x = (np.indices((radial_cells * 6, along_cells * 6)) + 0.5) / 6
    inside = np.hypot((x - 19.3) / 12, r / 8) < 1
    return inside.reshape(radial_cells, 6, along_cells, 6).mean(axis=(1, 3))


@pytest.mark.parametrize("is_transposed", [False, True])
def test_an_array_is_revolved_about_the_side_that_its_drop_lies_on(is_transposed):
    section = spheroid_section().T if is_transposed else spheroid_section()
    spacing = (2, 3) if is_transposed else (3, 2)
    run = dt.analyze_volume(section, geometry="axisymmetric", spacing=spacing)
    (drop,) = run.table.itertuples()
    assert drop.volume == approx(4 / 3 * np.pi * 24**3, rel=0.01)
    assert drop.area == approx(4 * np.pi * 24**2, rel=0.01)
    assert f"along {'y' if is_transposed else 'x'}" in run.notes[0]


def test_an_axis_that_is_set_overrides_that():
    run = dt.analyze_volume(spheroid_section(), geometry="axisymmetric", axis="y")
    (ring,) = run.table.itertuples()
    assert (ring.volume, ring.wall) == (approx(2 * np.pi * 19.3 * 48 * np.pi, rel=0.01), True)


@pytest.mark.parametrize("low", [0, -15])
@pytest.mark.parametrize("suffix", [".vti", ".vtu"])
def test_point_data_on_the_axis_and_a_section_with_both_halves(low, suffix, tmp_path):
    grid = pv.ImageData(dimensions=(31, 16 - low, 1), spacing=(0.2 * MM,) * 3)
    grid.origin = (-3 * MM, 0.2 * MM * low, 0)
    if suffix == ".vtu":  # as uneven triangles
        grid = grid.triangulate()
        grid.points *= 1 + 20 * np.abs(grid.points)
    grid["phi"] = BALL(grid.points)
    grid.save(path := tmp_path / f"a{suffix}")
    assert_is_the_ball(dt.analyze_volume(path, geometry="axisymmetric"))


def test_a_symmetry_plane_through_the_points_of_a_grid(tmp_path):
    grid = pv.ImageData(dimensions=(11, 21, 21), spacing=(0.3 * MM,) * 3, origin=(0, -3e-3, -3e-3))
    grid["phi"] = BALL(grid.points)
    grid.save(tmp_path / "a.vti")
    assert_is_the_ball(dt.analyze_volume(tmp_path / "a.vti", symmetry="xmin"))


def ellipse(axes, semi_axes=(3 * MM, 1.5 * MM)):
    return lambda points: 1 - np.linalg.norm(points[..., axes] / semi_axes, axis=-1)


@both_meshes
@pytest.mark.parametrize("flat", "xyz")
def test_a_planar_drop_is_an_outline_with_sizes_per_unit_depth(flat, grading, foam):
    axes = [axis for axis in range(3) if "xyz"[axis] != flat]
    sides = [edges(-4, 4.4, grading, 0.2), edges(-2.2, 2.5, grading, 0.15)]
    sides.insert("xyz".index(flat), np.array([0, 0.1]))
    run = foam(Block(sides), ellipse(axes), **dict.fromkeys([f"{flat}min", f"{flat}max"], "empty"))
    (drop,) = run.table.itertuples()
    assert [drop.volume, drop.area] == approx([np.pi * 4.5 * MM**2, 14.533 * MM], rel=0.01)
    assert [drop.diameter, drop.length, drop.width] == approx([4.243e-3, 6e-3, 3e-3], rel=0.01)
    assert [drop.circularity, drop.taylor] == approx([0.841, 1 / 3], abs=0.01)
    assert [drop.z1, drop.z2] == approx(run.model.landmarks[1], abs=0.03)
    assert (drop.wall, drop.unfamiliar, drop.volume_um2) == (False, False, drop.volume * 1e12)
    for vertices, _ in (run.harmonic(), run.reconstruct()):
        assert ellipse(axes)(vertices[0, :, ::-1]) == approx(0, abs=0.04)
    assert run.figures.unit["total_volume"] == "m³ per m of depth"
    assert run.figures.basis["total_area"] == "per unit depth"
    assert run.notes[0].startswith("read as planar")


@both_meshes
def test_a_planar_drop_is_completed_by_a_mirror_and_a_cyclic_side(grading, foam):
    block = Block([edges(-1, 7, grading, 0.2), edges(0, 2.5, grading, 0.15), np.array([0, 1e-4])])

    def depth(points):
        return np.maximum(ellipse([0, 1])(points), ellipse([0, 1])(points - [8 * MM, 0, 0]))

    run = foam(block, depth, zmin="empty", zmax="empty", ymin=MIRROR, xmin="cyclic", xmax="cyclic")
    (drop,) = run.table.itertuples()
    assert [drop.area, drop.length, drop.width] == approx([14.533e-3, 6e-3, 3e-3], rel=0.01)
    assert not drop.unfamiliar


@settings(max_examples=12)
@given(st.integers(0, 1000), st.sampled_from(["", "x", "xy"]))
def test_any_planar_field_keeps_its_volume_and_gives_finite_numbers(seed, periodic):
    noise = np.random.default_rng(seed).normal(size=(23, 31))
    field = (0.1 + 2.5 * ndimage.gaussian_filter(noise, 1.2)).clip(0, 1)
    field[field < 0.5] = 0
    run = dt.analyze_volume(
        field, holds="fraction", phase="high", periodic=periodic, spacing=(2, 3)
    )
    assert run.table.volume.sum() == approx(6 * field.sum())
    assert np.isfinite(run.table.select_dtypes(float)).all(axis=None)


def test_a_planar_run_is_tracked_saved_exported_and_forecast_with_its_own_diameters(tmp_path):
    y, x = np.indices((30, 60))

    def discs(*each):
        return sum((0.5 + r - np.hypot(y - 15, x - at)).clip(0, 1) for at, r in each)

    times = [discs((26 + t, 10)) for t in range(2)] + [
        discs((20 - t, 6), (37 + t, 8)) for t in (0, 2)
    ]
    run = dt.analyze_volume(np.array(times), geometry="planar", spacing=(0.5, 0.5))
    assert (run.events.event.tolist(), len(run.tracks)) == (["breakup"], 3)
    dt.export(run, tmp_path, also=["report"])
    again = dt.load_project(tmp_path / "analysis.droptrack")
    assert again.table.equals(run.table)
    assert again.reconstruct()[0] == approx(run.reconstruct()[0])
    assert "c-1_re" in (tmp_path / "descriptors.csv").read_text()
    assert "per unit depth" in (tmp_path / "report.html").read_text()
    (case,) = dt.read_cases(tmp_path)
    assert np.cbrt(6 / np.pi * np.sort(case.sphere_volumes[-1])) == approx([6, 8], rel=0.01)


def test_planar_runs_are_not_mixed_with_others_in_silence():
    section = np.array([spheroid_section()] * 8)
    runs = {kind: dt.analyze_volume(section, geometry=kind) for kind in ("planar", "axisymmetric")}
    assert any(note.startswith("planar: planar, so") for note in dt.compare(runs).notes)
    with pytest.raises(dt.InputError, match="is in 3-D, but the model's cases are planar"):
        dt.train_forecaster([runs["planar"].case] * 3 + [runs["axisymmetric"].case])


def test_a_warped_wall_is_a_wall(tmp_path):
    """As snappyHexMesh leaves them: polyhedra whose outer faces are dented."""
    block = Block([np.arange(9.0), np.arange(8.0), np.arange(7.0)])
    values = np.zeros((6, 7, 8))
    values[:2] = 1
    hexahedra = block.as_vtk(values).cast_to_unstructured_grid()
    x, y, z = hexahedra.points.T
    hexahedra.points[:, 2] += 0.3 * (z == 0) * (-1) ** (x + y)
    faces = [[[4, *face.point_ids] for face in cell.faces] for cell in hexahedra.cell]
    cells = np.array([[31, 6, *np.ravel(each)] for each in faces])
    mesh = pv.UnstructuredGrid(
        cells.ravel(), [pv.CellType.POLYHEDRON] * len(cells), hexahedra.points
    )
    mesh.cell_data["f"] = values.ravel()
    mesh.save(tmp_path / "a.vtu")
    (pool,) = dt.analyze_volume(tmp_path / "a.vtu").table.itertuples()
    assert (pool.area, pool.wetted_area > 56 + 2 * 30) == (approx(56, rel=0.01), True)


def test_a_project_remembers_its_sides(foam, tmp_path):
    block = Block([edges(0, 7, 0.2), edges(0, 3), edges(-2.7, 3)])
    depth = spheres(((0, 0, 0), R), ((7 * MM, 0, 0), R))
    run = foam(block, depth, xmin="cyclic", xmax="cyclic", ymin=MIRROR)
    dt.save_project(run, tmp_path / "a.droptrack")
    again = dt.load_project(tmp_path / "a.droptrack")
    assert (str(again.geometry), again.figures.equals(run.figures)) == (str(run.geometry), True)
    assert dt.analyze_volume(tmp_path, symmetry="none").table.wall.tolist() == [True]


@pytest.mark.parametrize(
    ("shape", "changes", "cause"),
    [
        ((2, 5, 6, 7), {"geometry": "planar"}, "cannot be planar"),
        ((6, 7), {"geometry": "axisymmetric", "axis": "z"}, "cannot run along z"),
        ((6, 7), {"symmetry": "left"}, "such as xmin"),
        ((6, 7), {"symmetry": "xmin", "periodic": "x"}, "both periodic"),
        ((5, 6, 7), {"spacing": (1, 2)}, "three lengths"),
        ((5, 6, 7), {"axis": "x"}, "only for an axisymmetric"),
    ],
)
def test_settings_that_do_not_suit_the_field_are_refused(shape, changes, cause):
    with pytest.raises(dt.InputError, match=cause):
        dt.analyze_volume(np.zeros(shape), **changes)


@both_meshes
@pytest.mark.parametrize("fraction", [0.6, 1])
def test_a_film_one_cell_thick_has_the_area_of_its_two_sides(fraction, grading, tmp_path):
    block = Block([edges(0, 7, grading), edges(0, 5, grading), edges(0, 3, grading)])
    values = np.zeros([len(axis) - 1 for axis in block.edges[::-1]])
    values[4] = fraction
    block.as_vtk(values).save(tmp_path / "a.vts")
    table = dt.analyze_volume(tmp_path / "a.vts", holds="fraction", phase="high").table
    assert table.area.tolist() == approx([2 * 35 * MM**2], rel=1e-3)


@pytest.mark.parametrize("times", [2, 5])
def test_the_jet_is_left_out_though_its_drops_are_larger_and_wet_the_walls(times):
    run = np.zeros((5, 6, 6, 60))
    for step, (jet, slugs) in enumerate(
        [(14, []), (4, [7]), (9, [16]), (3, [6, 26]), (6, [15, 35])]
    ):
        run[step, :, :, :jet] = 1
        for start in slugs:
            run[step, :, :, start : start + 8] = 1
    table = dt.analyze_volume(run[:times], phase="high", leave_out="largest").table
    assert (table.volume[~table.counted] / 36).tolist() == [14, 4, 9, 3, 6][:times]
    assert set(table.volume[table.counted] / 36) == {8}


def test_a_large_free_drop_is_not_taken_for_a_small_jet():
    field = np.zeros((12, 12, 24))
    field[2:10, 2:10, 2:10] = field[4:7, 4:7, 21:] = 1
    table = dt.analyze_volume(field, leave_out="largest").table
    assert table.volume[table.counted].tolist() == [512]
