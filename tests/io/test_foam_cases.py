"""OpenFOAM cases as they lie on disk, also while the solver writes them."""

import gzip
import os
import shutil

import numpy as np
import pandas as pd
import pytest
from helpers import SHARED, real_data
from pytest import approx

import napari_droptrack as dt
from napari_droptrack.io.fields import foam_files
from napari_droptrack.simulate.meshes import Block, write_field
from napari_droptrack.workflows import watching

EDGES = [1e-3 * np.cumsum(np.linspace(1, 1.5, 25)), 1e-3 * np.arange(4), 1e-3 * np.arange(6)]
BLOCK = Block(EDGES)
SIZES = np.diff(EDGES[0]) * 1e-6  # of the cells along x


def drops(count, share=0.25):
    """So many drops of a full cell and a share of the next, as (Z, Y, X)."""
    values = np.zeros((5, 3, 24))
    values[2, 1, 1 : 1 + 3 * count : 3] = 1
    values[2, 1, 2 : 2 + 3 * count : 3] = share
    return values


def volume(count):
    return (drops(count) * SIZES).sum()


@pytest.fixture
def case(tmp_path):
    BLOCK.write_mesh(tmp_path / "run", {})
    write_field(tmp_path / "run", "0", drops(1))
    return tmp_path / "run"


def decompose(case, times):
    """Write these times into twelve processors, whose names do not sort as their numbers."""
    for number in range(12):
        root, cells = case / f"processor{number}", slice(2 * number, 2 * number + 2)
        Block([EDGES[0][2 * number : 2 * number + 3], *EDGES[1:]]).write_mesh(root, {})
        for time, values in times.items():
            part = values[..., cells]
            write_field(root, time, part if part.any() else 0)


def counts(case):
    return dt.analyze_volume(case).case.table.ND.to_dict()


def test_times_are_taken_by_value_from_whole_and_decomposed_folders(case):
    for time, count in (("5e-05", 2), ("2", 3), ("0.25", 7)):
        os.utime(write_field(case, time, drops(count)), (0, 0))
    decompose(case, {"0.25": drops(4), "10": drops(5)})
    run = dt.analyze_volume(case)
    assert run.case.table.ND.to_dict() == {0: 1, 5e-5: 2, 0.25: 4, 2: 3, 10: 5}
    assert [step.sum() for step in run.case.volumes] == approx([*map(volume, (1, 2, 4, 3, 5))])


def test_a_decomposed_case_needs_no_whole_mesh_but_all_its_processors(case):
    decompose(case, {"1": drops(2)})
    for folder in ("0", "constant"):
        shutil.rmtree(case / folder)
    assert counts(case) == {1: 2}
    boundary = case / "processor10" / "constant" / "polyMesh" / "boundary"
    shared = "xmax {type processor; myProcNo 10; neighbProcNo 11;"
    boundary.write_text(boundary.read_text().replace("xmax {type wall;", shared))
    shutil.rmtree(case / "processor11")
    with pytest.raises(dt.InputError, match="lacks processor11"):
        dt.analyze_volume(case)


@pytest.mark.parametrize("phase", ["auto", "low"])
def test_a_bubble_that_was_only_set_is_the_drop(phase, case):
    write_field(case, "0", 1 - drops(2, share=0))
    run = dt.analyze_volume(case, phase=phase)
    assert run.table.volume.tolist() == approx(SIZES[[1, 4]])
    assert dt.analyze_volume(1 - drops(2, share=0), phase=phase).table.volume.tolist() == [1, 1]


def test_watching_waits_for_a_case_that_has_not_started(case):
    shutil.rmtree(case / "0")
    cases = watching.read_on_every_change(case, None, None, dt.VolumeSettings())
    assert isinstance(next(cases), dt.InputError)
    write_field(case, "0", drops(3))
    assert next(cases).table.ND.tolist() == [3]


def test_a_collated_case_is_refused_until_it_is_reconstructed(case):
    for time in ("0", "0.1"):
        (case / "processors4" / time).mkdir(parents=True)
    with pytest.raises(dt.InputError, match=r"collated.*reconstructPar"):
        dt.analyze_volume(case)
    write_field(case, "0.1", drops(2))
    assert counts(case) == {0: 1, 0.1: 2}


def test_templates_are_ignored(case):
    template = write_field(case, "0.orig", 0)
    shutil.copy(template, case / "0" / "alpha.water.orig")  # Its header still says alpha.water.
    write_field(case, "1", drops(2))
    assert counts(case) == {0: 1, 1: 2}
    (case / "0" / "alpha.water").write_text(template.read_text().replace("uniform 0", "$initial"))
    assert counts(case) == {1: 2}
    (case / "0" / "alpha.water").unlink()
    assert counts(case) == {1: 2}


@pytest.mark.parametrize("kept", [0, 0.05, 0.5, 0.95])
@pytest.mark.parametrize("is_compressed", [False, True])
def test_a_half_written_last_time_is_left_out_and_an_earlier_one_is_an_error(
    kept, is_compressed, case
):
    file = write_field(case, "1", drops(2))
    content = gzip.compress(file.read_bytes()) if is_compressed else file.read_bytes()[:-20]
    file.unlink()
    file.with_name(file.name + ".gz" * is_compressed).write_bytes(
        content[: int(kept * len(content))]
    )
    run = dt.analyze_volume(case)
    assert (run.times.tolist(), "time 1 looks half-written" in run.notes[-1]) == ([0], True)
    write_field(case, "2", drops(3))
    with pytest.raises(dt.InputError, match=r"1.alpha\.water"):
        dt.analyze_volume(case)


def test_a_time_that_one_processor_has_not_written_yet_is_left_out(case):
    decompose(case, {"1": drops(2), "2": drops(3)})
    shutil.rmtree(case / "processor7" / "2")
    assert counts(case) == {0: 1, 1: 2}


@pytest.mark.parametrize(("arch", "dtype"), [("LSB;scalar=64", "<f8"), ("MSB;scalar=32", ">f4")])
def test_binary_fields(arch, dtype, case):
    head, _ = (file := case / "0" / "alpha.water").read_text().split("(", 1)
    head = head.replace("format ascii", f'format binary; arch "{arch}"')
    file.write_bytes(head.encode() + b"(" + drops(3).astype(dtype).tobytes() + b");boundaryField{}")
    assert dt.analyze_volume(case).summary["volume"] == approx(volume(3))


def test_a_mesh_that_changes_is_read_at_each_change(case):
    Block([2 * EDGES[0], *EDGES[1:]]).write_mesh(case / "moved", {})
    for time in "12":
        write_field(case, time, drops(1))
    shutil.move(case / "moved" / "constant" / "polyMesh", case / "1")
    assert (dt.analyze_volume(case).table.volume / volume(1)).tolist() == approx([1, 2, 2])


def test_a_case_with_no_mesh_or_the_wrong_one_says_so(case):
    write_field(case, "0", drops(1)[:4])
    with pytest.raises(dt.InputError, match="288 values for 360 cells"):
        dt.analyze_volume(case)
    shutil.rmtree(case / "constant")
    with pytest.raises(dt.InputError, match="has no mesh"):
        dt.analyze_volume(case)


def test_watching_reads_each_time_once_and_keeps_those_that_the_solver_purges(case, monkeypatch):
    write_field(case, "0", drops(1, share=0))  # a bare mask, which passes for labels at first
    read, read_values = [], foam_files.read_values
    monkeypatch.setattr(
        foam_files, "read_values", lambda file: read.append(file.parent.name) or read_values(file)
    )
    cases = watching.read_on_every_change(case, None, None, dt.VolumeSettings())
    next(cases)
    write_field(case, "1", drops(2))
    assert next(cases).volumes[1].sum() == approx(volume(2))
    read.clear()
    for time in (2, 3, 4):
        write_field(case, str(time), drops(time + 1))
        shutil.rmtree(case / str(time - 2))
        assert next(cases).table.ND.tolist() == list(range(1, time + 2))
    assert read == ["2", "3", "4"]

    file = write_field(case, "5", drops(6))
    whole = file.read_text()
    file.write_text(whole[:400])
    monkeypatch.setattr(watching.time, "sleep", lambda _: file.write_text(whole))
    assert len(next(cases)) == 6
    os.utime(write_field(case, "4", drops(1)), (9, 9))  # a restart from time 3
    shutil.rmtree(case / "5")
    assert next(cases).table.ND.tolist() == [1, 2, 3, 4, 1]


def test_the_command_watches_a_solvers_folder_to_its_end(case, droptrack, tmp_path, monkeypatch):
    def solved(rate):
        folder = shutil.copytree(case, tmp_path / f"rate{rate}")
        for time in range(1, 8):
            write_field(folder, str(time), drops(1 + round(rate * time), 0.1 + rate / 4))
        return dt.analyze_volume(folder).case

    dt.save_forecaster(
        dt.train_forecaster([*map(solved, (0.5, 0.6, 0.8, 1))], epochs=2), tmp_path / "m"
    )
    times = iter(range(1, 8))

    def solve_on(_seconds):
        write_field(case, str(time := next(times)), drops(1 + round(0.7 * time)))

    monkeypatch.setattr(watching.time, "sleep", solve_on)
    status, printed, _ = droptrack(
        "forecast", "watch", tmp_path / "m", case, "--out", tmp_path / "out", "--phase", "high"
    )
    assert (status, printed.count("Ends at"), "run has reached" in printed) == (0, 6, True)
    assert pd.read_csv(tmp_path / "out" / "forecast.csv").step.min() == 7


def test_basilisks_2d_log_takes_its_geometry(tmp_path):
    rows = [f"{10 * t} {t / 10} {j} {v} 0 0.3" for t in range(4) for j, v in enumerate([2 / 3, 18])]
    (path := tmp_path / "log.dat").write_text("\n".join(rows) + "\n")
    (unsaid,) = dt.read_cases(path)
    assert any("geometry=axisymmetric" in note for note in unsaid.notes)
    for geometry, diameters in (("axisymmetric", [2, 6]), ("planar", [0.9213, 4.7873])):
        (case,) = dt.read_cases(path, columns=f"geometry={geometry}")
        assert np.cbrt(6 / np.pi * case.sphere_volumes[0]) == approx(diameters, rel=1e-4)


@real_data
@pytest.mark.parametrize(
    ("name", "diameter_mm", "frames"),
    [("planar", 4.07, 4), ("wedge", 3.98, 4), ("symmetry", 4.05, 4), ("cyclic", 4.05, 4)],
)
def test_the_real_cases(name, diameter_mm, frames):
    table = dt.analyze_volume(SHARED / "fields" / name).table
    assert (1e3 * table.diameter).tolist() == approx([diameter_mm] * frames, rel=0.003)
    assert (table.track.nunique(), table.wall.any()) == (1, False)
