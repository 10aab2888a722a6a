"""Solvers' meshes and confocal stacks: python benchmarks/meshes.py [PART ...]

`tutorials` takes the OpenFOAM cases in the folder that DROPTRACK_FOAM_RUNS names. `coarsened` takes
the one named `fine`, such as damBreak with four times the cells along each side.
"""

import os
import tempfile
import time
from pathlib import Path

import numpy as np
import pyvista as pv
from common import SHARED, run, show
from scipy import ndimage
from scipy.spatial import KDTree

import napari_droptrack as dt
from napari_droptrack.simulate.meshes import SIDES, Block, spheres, write_field
from napari_droptrack.workflows.watching import read_on_every_change

SCRATCH = tempfile.TemporaryDirectory()
MM = 1e-3
RADIUS = 2 * MM
BALL = spheres(((0, 0, 0), RADIUS))


def scratch(name):
    return Path(tempfile.mkdtemp(dir=SCRATCH.name), name)


def saved(data, suffix):
    data.save(path := scratch(f"field{suffix}"))
    return path


def edges(low, high, cell, grading=0.0):
    even = np.linspace(low, high, round((high - low) / cell) + 1)
    return MM * (even + grading * (even - low) * (even - high) / (high - low))


def foam(block, depth, **types):
    block.write_mesh(case := scratch("case"), types)
    write_field(case, "0", block.fractions(depth, 6 if len(block.edges[2]) > 2 else 16))
    return case


def one_sphere(cell, grading):
    """Yield the name, the input and the settings of each way to store one sphere."""
    full, half = edges(-3.1, 3.4, cell, grading), edges(0, 3.25, cell, grading)
    mirror, period = "symmetryPlane", np.ptp(full)
    box = Block([full] * 3)
    yield "full box", foam(box, BALL), {}
    yield "half", foam(Block([half, full, full]), BALL, xmin=mirror), {}
    yield "quarter", foam(Block([half, half, full]), BALL, xmin=mirror, ymin=mirror), {}
    wedge = Block([full, half, np.radians([-2.5, 2.5])], is_about_x=True)
    yield "wedge", foam(wedge, BALL, ymin="empty", zmin="wedge", zmax="wedge"), {}
    crossing = spheres(*(((2.7 * MM - lap * period, 0, 0), RADIUS) for lap in (0, 1)))
    yield "cyclic", foam(box, crossing, xmin="cyclic", xmax="cyclic"), {}
    sector = Block(
        [full, edges(1, 8, cell), np.linspace(0, np.pi / 2, round(7 / cell))], is_about_x=True
    )
    crossing = spheres(((0, 4.5 * MM, 0.6 * MM), RADIUS), ((0, -0.6 * MM, 4.5 * MM), RADIUS))
    yield "cyclic sector", foam(sector, crossing, zmin="cyclic", zmax="cyclic"), {}

    section = Block([full, half, np.zeros(1)])
    flat = section.as_vtk(wedge.fractions(BALL, 16))
    yield "flat .vtu", saved(flat.cast_to_unstructured_grid(), ".vtu"), {"geometry": "axisymmetric"}
    grid = box.as_vtk(box.fractions(BALL, 6))
    cells = grid.cast_to_unstructured_grid()
    yield ".vts", saved(grid, ".vts"), {}
    yield ".vtu", saved(cells, ".vtu"), {}
    x = cells.cell_centers().points[:, 0]
    pieces = [cells.extract_cells(x < 0.5 * MM), cells.extract_cells(x > -0.5 * MM)]
    yield "overlapping .vtm", saved(pv.MultiBlock(pieces), ".vtm"), {}
    points = pv.RectilinearGrid(full, full, full)
    points["phi"] = BALL(points.points)
    yield "level set on points", saved(points, ".vtr"), {}
    yield "tetrahedra", saved(tetrahedra(box, BALL), ".vtu"), {}


def tetrahedra(block, depth, seed=0):
    """Six tetrahedra to each of a block's cells, with the inner points moved at random."""
    rng = np.random.default_rng(seed)
    mesh = pv.RectilinearGrid(*block.edges).to_tetrahedra(6)
    low, high = np.reshape(mesh.bounds, (3, 2)).T
    is_inner = (mesh.points > low) & (mesh.points < high)
    smallest = min(np.diff(axis).min() for axis in block.edges)
    mesh.points = mesh.points + is_inner * rng.uniform(-0.2, 0.2, mesh.points.shape) * smallest
    corners = mesh.points[mesh.cells_dict[pv.CellType.TETRA]]
    samples = rng.dirichlet(np.ones(4), 32)
    mesh.clear_data()
    # Each sample is taken for each of the four corners in turn, so that their mean is the centroid.
    shares = [depth(np.roll(one, turn) @ corners) > 0 for one in samples for turn in range(4)]
    mesh.cell_data["f"] = np.mean(shares, axis=0)
    return mesh


def sphere():
    """one synthetic sphere in each geometry and container: the errors in %"""
    for cells, grading in ((8, 0), (8, 0.25), (5, 0.25)):
        rows = []
        for name, source, settings in one_sphere(2 / cells, grading):
            table = dt.analyze_volume(source, **settings).table
            volume, area = table.volume.sum() / (4 / 3 * np.pi * RADIUS**3), table.area.sum()
            errors = {"volume": volume - 1, "area": area / (4 * np.pi * RADIUS**2) - 1}
            rows.append({"as": name, "drops": len(table)} | {k: 100 * errors[k] for k in errors})
        spread = {name: np.ptp([row[name] for row in rows]) for name in ("volume", "area")}
        print(f"a radius of {cells} cells, {'graded' if grading else 'even'}")
        show([*rows, {"as": "largest less smallest", "drops": 0} | spread])


def contour_area(mesh, name):
    """The area of the contour at one half, as ParaView's Cell Data to Point Data gives it."""
    return mesh.cell_data_to_point_data().contour([0.5], name).area


def films():
    """synthetic bodies on graded and unstructured meshes: area over the true one, ours and VTK's"""
    cell = 0.2
    block = Block([edges(-4, 4, cell, 0.3), edges(-4, 4, cell, -0.3), edges(-4, 4, cell, 0.2)])
    bodies = {"sphere": (BALL, 4 * np.pi * RADIUS**2)}
    for cells in (0.7, 1, 2, 3):
        half, radius = cells * cell * MM / 2, 3 * MM
        level = (block.edges[2][20] + block.edges[2][21]) / 2

        def shell(points, half=half, radius=radius):
            return half - np.abs(np.linalg.norm(points, axis=-1) - radius)

        def sheet(points, half=half, radius=radius, level=level):
            x, y, z = np.moveaxis(points, -1, 0)
            return np.minimum(half - np.abs(z - level), radius - np.hypot(x, y))

        bodies[f"sheet, {cells} cells"] = sheet, 2 * np.pi * radius * (radius + 2 * half)
        bodies[f"shell, {cells} cells"] = shell, 8 * np.pi * (radius**2 + half**2)
    rows = []
    for name, (depth, true) in bodies.items():
        row = {"body": name}
        hexahedra = block.as_vtk(block.fractions(depth, 7)).cast_to_unstructured_grid()
        for kind, mesh in (("hex", hexahedra), ("tet", tetrahedra(block, depth))):
            ours = dt.analyze_volume(saved(mesh, ".vtu"), holds="fraction").table.area.sum()
            row |= {f"{kind} ours": ours / true, f"{kind} VTK": contour_area(mesh, "f") / true}
        rows.append(row)
    show(rows)


def tutorials():
    """real OpenFOAM runs: total volume and area over those of ParaView's way, and the time"""
    folder = os.environ.get("DROPTRACK_FOAM_RUNS")
    cases = [*(SHARED / "fields").iterdir(), *(Path(folder).iterdir() if folder else ())]
    rows = []
    for case in sorted(case for case in cases if (case / "constant" / "polyMesh").is_dir()):
        start = time.perf_counter()
        drops = dt.analyze_volume(case, phase="high")
        middle = time.perf_counter()
        reader = pv.OpenFOAMReader(case / "system" / "controlDict")
        reader.cell_to_point_creation = False
        reader.disable_all_patch_arrays()
        reader.enable_patch_array("internalMesh")
        reader.disable_all_cell_arrays()
        reader.enable_cell_array("alpha.water")
        ratios = []
        for frame, at in enumerate(drops.times):
            # VTK may take a template for the first time.
            if at > 0 and at in reader.time_values:
                reader.set_active_time_value(at)
                mesh = reader.read()["internalMesh"]
                volume = np.abs(mesh.compute_cell_sizes()["Volume"]) @ mesh["alpha.water"]
                ours = drops.table[drops.table.frame == frame]
                share = ours.get("copies", 1) * domain_share(drops, mesh)
                theirs = volume, contour_area(mesh, "alpha.water")
                ratios.append(np.divide([sum(ours.volume * share), sum(ours.area * share)], theirs))
        volumes, areas = np.transpose(ratios)
        rows.append(
            {"case": case.name, "as": drops.geometry.name, "times": len(drops.times)}
            | {"least volume": volumes.min(), "least area": areas.min()}
            | {"median area": np.median(areas), "most area": areas.max()}
            | {"s": middle - start, "VTK's s": time.perf_counter() - middle}
        )
    show(rows)


def coarsened():
    """a finely solved planar run, averaged onto graded cells 4 times as wide: area over its own"""
    reader = pv.OpenFOAMReader(Path(os.environ["DROPTRACK_FOAM_RUNS"], "fine/system/controlDict"))
    reader.cell_to_point_creation = False
    rows = []
    for at in reader.time_values[1:]:
        reader.set_active_time_value(at)
        fine = reader.read()["internalMesh"]
        x, y, z = np.reshape(fine.bounds, (3, 2)) / MM
        cell = np.ptp(x) / np.sqrt(fine.n_cells) * 4
        block = Block([edges(*x, cell, 0.2), edges(*y, cell, -0.2), z * MM])
        coarse = block.as_vtk(np.zeros([len(axis) - 1 for axis in block.edges[::-1]]))
        owner = coarse.find_containing_cell(fine.cell_centers().points)
        sizes = fine.compute_cell_sizes()["Volume"]
        filled, whole = (
            np.bincount(owner, weights, coarse.n_cells)
            for weights in (sizes * fine["alpha.water"], sizes)
        )
        coarse["f"] = filled / whole.clip(1e-30)
        coarse = coarse.extract_cells(whole > 0)
        ours = dt.analyze_volume(saved(coarse, ".vtu")).table.area.sum() * np.ptp(z) * MM
        true = contour_area(fine, "alpha.water")
        rows.append((ours / true, contour_area(coarse, "f") / true))
    ours, theirs = np.transpose(rows)
    is_apart = np.abs(ours / theirs - 1) > 0.1
    is_nearer = np.abs(ours - 1) < np.abs(theirs - 1)
    show(
        [
            {"times": len(rows), "ours, median": np.median(ours), "VTK's": np.median(theirs)}
            | {"over 10% apart": is_apart.sum(), "of those, ours nearer": is_nearer[is_apart].sum()}
        ]
    )


def domain_share(drops, mesh):
    """What turns our figures, of the whole or per unit depth, into those of the mesh."""
    geometry, sizes = drops.geometry, np.ptp(np.reshape(mesh.bounds, (3, 2)), axis=1)[::-1]
    share = 0.5 ** len(geometry.mirrors)
    if geometry.axis:
        return share * sizes[geometry.flat_axis] / (2 * np.pi * sizes[geometry.axis.axis])
    return share if geometry.flat_axis is None else share * sizes[geometry.flat_axis]


def watching():
    """a synthetic run of 200 times on 27,000 graded cells: the median ms for a new time"""
    block = Block([edges(-3, 3, 0.2, 0.2)] * 3)
    block.write_mesh(case := scratch("case"), dict.fromkeys(SIDES[:2], "cyclic"))
    centres = MM * (1.8 * np.indices((3, 3, 3)).reshape(3, -1).T - 1.8)
    values = block.fractions(spheres(*((centre, 0.6 * MM) for centre in centres)))
    write_field(case, "0", values)
    cases = read_on_every_change(case, None, None, dt.VolumeSettings())
    next(cases)
    seconds = []
    for step in range(1, 200):
        write_field(case, f"{step / 100:g}", values)
        start = time.perf_counter()
        assert len(next(cases)) == step + 1
        seconds.append(time.perf_counter() - start)
    spans = {f"times {n + 1} to {n + 20}": seconds[n : n + 20] for n in (0, 90, 179)}
    show([{name: 1e3 * np.median(span) for name, span in spans.items()}])


def packed(rng, radii, share, gap, shape=(56, 96, 96)):
    """Labels of spheres that are pushed apart until they touch, and their radii."""
    count = round(share * np.prod(shape) / (4 / 3 * np.pi * np.mean(rng.uniform(*radii, 999) ** 3)))
    centres, radius = rng.uniform(0, shape, (count, 3)), rng.uniform(*radii, count)
    for _ in range(400):
        apart = (centres[:, None] - centres + np.divide(shape, 2)) % shape - np.divide(shape, 2)
        distance = np.linalg.norm(apart, axis=2) + 1e9 * np.eye(count)
        overlap = (radius[:, None] + radius + gap - distance).clip(0)
        centres = (centres + 0.4 * (apart * (overlap / distance)[..., None]).sum(axis=1)) % shape
    cells = np.moveaxis(np.indices(shape), 0, -1)
    distances, nearest = KDTree(centres, boxsize=shape).query(cells, 6)
    depths = radius[nearest] - distances
    order = np.argsort(-depths, axis=-1)[..., :2]
    first, second = np.moveaxis(np.take_along_axis(depths, order, -1), -1, 0)
    inside = (0.5 + np.minimum(first, (first - second - gap) / 2)).clip(0, 1)
    labels = np.take_along_axis(nearest, order[..., :1], -1)[..., 0]
    return inside, labels, centres, radius


def stacks(seed=100):
    """synthetic confocal stacks of touching drops: those well within it, and their mean diameter"""
    rng = np.random.default_rng(seed)
    rows = []
    for name, radii, share, gap, dimmest, blur in (
        ("loose", (5, 11), 0.25, 0, 1, (1, 0.7, 0.7)),
        ("loose, some dim", (5, 11), 0.25, 0, 0.4, (1, 0.7, 0.7)),
        ("small", (3.5, 5), 0.3, 0, 1, (1, 0.7, 0.7)),
        ("blurred in depth", (7, 11), 0.3, 0, 0.7, (2.5, 0.8, 0.8)),
        ("close-packed", (7, 11), 0.58, 0, 0.8, (1, 0.7, 0.7)),
        ("jammed", (8, 12), 0.85, 0.8, 0.8, (1, 0.7, 0.7)),
    ):
        inside, labels, centres, radius = packed(rng, radii, share, gap)
        light = inside * rng.uniform(dimmest, 1, len(radius))[labels]
        stack = rng.poisson(10 + 200 * ndimage.gaussian_filter(light, blur)).astype(np.uint16)
        try:
            table, is_asked = dt.analyze_volume(stack).table, False
        except dt.InputError:
            table, is_asked = dt.analyze_volume(stack, phase="high").table, True
        true = np.cbrt(6 / np.pi * np.bincount(labels.ravel(), inside.ravel()))
        is_within = np.minimum(centres, np.subtract(stack.shape, centres)).min(axis=1) > radius + 2
        found = table[table.counted]
        distance, nearest = KDTree(centres).query(found[["z", "y", "x"]])
        is_true = (distance < radius[nearest] / 2) & (
            abs(found.diameter / true[nearest] - 1) < 0.25
        )
        rows.append(
            {"stack": name, "phase asked": is_asked, "drops": is_within.sum()}
            | {"found": is_within[np.unique(nearest[is_true])].sum(), "false": (~is_true).sum()}
            | {"diameter_%": 100 * (found.diameter / true[nearest] - 1)[is_true].mean()}
        )
    show(rows)


if __name__ == "__main__":
    run(sphere, films, tutorials, coarsened, watching, stacks)
