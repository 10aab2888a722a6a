"""Synthetic fields on a solver's mesh, written as VTK or OpenFOAM would. Points are (x, y, z)."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

Points = np.ndarray  # (..., 3)
SIDES = ("xmin", "xmax", "ymin", "ymax", "zmin", "zmax")


def spheres(*bodies: tuple[ArrayLike, float]) -> Callable[[Points], np.ndarray]:
    """Return the depth within any of these spheres, each a centre and a radius, at given points."""

    def depth(points: Points) -> np.ndarray:
        return np.max([r - np.linalg.norm(points - at, axis=-1) for at, r in bodies], axis=0)

    return depth


class Block(NamedTuple):
    """A block of hexahedra, which may be graded. Its cells' x index runs fastest."""

    edges: Sequence[np.ndarray]  # of the cells, along x, y and z
    is_about_x: bool = False  # if so, y is a radius and z an angle, as in a wedge or a sector

    def _lattice(self, coordinates: Sequence[np.ndarray]) -> Points:
        z, y, x = np.meshgrid(*coordinates[::-1], indexing="ij")
        y, z = (y * np.cos(z), y * np.sin(z)) if self.is_about_x else (y, z)
        return np.stack([x, y, z], axis=-1).astype(float)

    def fractions(self, depth: Callable[[Points], np.ndarray], samples: int = 4) -> np.ndarray:
        """Return the share of each cell in which `depth` is above zero, as (Z, Y, X).

        It is sampled at this many places along each of the cell's sides.
        """
        shares = (np.arange(samples) + 0.5) / samples
        filled = whole = np.zeros(())
        for within in np.ndindex((samples,) * 3):
            places = [
                edges[:-1] + share * np.diff(edges)
                for edges, share in zip(self.edges, shares[list(within)], strict=True)
            ]
            weights = places[1][:, None] if self.is_about_x else 1
            filled, whole = filled + weights * (depth(self._lattice(places)) > 0), whole + weights
        return filled / whole

    def as_vtk(self, values: np.ndarray) -> Any:
        """Return a pyvista grid whose cells have these values as `f`."""
        import pyvista

        grid = pyvista.StructuredGrid(*self._lattice(self.edges).T)
        grid.cell_data["f"] = np.ravel(values)
        return grid

    def write_mesh(self, case: Path, types: Mapping[str, str]) -> None:
        """Write an OpenFOAM mesh. `types` has the patch type of each side that is no wall."""
        points = self._lattice(self.edges)
        corner = np.arange(points[..., 0].size).reshape(points.shape[:3]).T  # by x, y and z
        cell = np.arange(np.prod(np.subtract(corner.shape, 1)))
        cell = cell.reshape(np.subtract(corner.shape, 1)[::-1]).T
        inner, sides = [], []
        for axis in range(3):
            order = np.roll(range(3), -axis)
            at, cells = corner.transpose(order), cell.transpose(order)
            quads = np.stack([at[:, :-1, :-1], at[:, 1:, :-1], at[:, 1:, 1:], at[:, :-1, 1:]], -1)
            inner.append((quads[1:-1].reshape(-1, 4), cells[:-1].ravel(), cells[1:].ravel()))
            sides.append((quads[0].reshape(-1, 4)[:, ::-1], cells[0].ravel()))
            sides.append((quads[-1].reshape(-1, 4), cells[-1].ravel()))
        faces, owners = (np.concatenate([part[n] for part in (*inner, *sides)]) for n in (0, 1))
        neighbours = np.concatenate([part[2] for part in inner])

        patches, start = [], len(neighbours)
        for number, (name, (quads, _)) in enumerate(zip(SIDES, sides, strict=True)):
            kind = types.get(name, "wall")
            other = f"neighbourPatch {SIDES[number ^ 1]};" if kind.startswith("cyclic") else ""
            patches.append(
                f"{name} {{type {kind}; nFaces {len(quads)}; startFace {start}; {other}}}"
            )
            start += len(quads)
        folder = case / "constant" / "polyMesh"
        vectors = [f"({x:.9g} {y:.9g} {z:.9g})" for x, y, z in points.reshape(-1, 3).tolist()]
        quads_text = [f"4({a} {b} {c} {d})" for a, b, c, d in faces.tolist()]
        _write(folder / "points", "vectorField", _listed(vectors))
        _write(folder / "faces", "faceList", _listed(quads_text))
        _write(folder / "owner", "labelList", _listed(owners), f"nCells:{cell.size}")
        _write(folder / "neighbour", "labelList", _listed(neighbours))
        _write(folder / "boundary", "polyBoundaryMesh", _listed(patches))
        _write(case / "system" / "controlDict", "dictionary", "writeControl timeStep;\n")


def write_field(case: Path, time: str, values: np.ndarray | float) -> Path:
    """Write one time of alpha.water into an OpenFOAM case, and return its file."""
    listed = f"nonuniform List<scalar> {_listed(np.ravel(values))}"
    internal = listed if np.ndim(values) else f"uniform {values}"
    boundary = 'boundaryField\n{\n".*" {type zeroGradient;}\n}\n'
    body = f"dimensions [0 0 0 0 0 0 0];\ninternalField {internal};\n{boundary}"
    return _write(case / time / "alpha.water", "volScalarField", body)


def _listed(items: Any) -> str:
    return f"{len(items)}\n(\n" + "\n".join(map(str, items)) + "\n)\n"


def _write(path: Path, kind: str, body: str, note: str = "") -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    header = f'version 2.0;\nformat ascii;\nclass {kind};\nnote "{note}";\nobject {path.name};'
    path.write_text(f"FoamFile\n{{\n{header}\n}}\n{body}")
    return path
