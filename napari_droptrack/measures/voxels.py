"""Volumes and surface areas of the drops in a 3-D label image."""

import numpy as np
from scipy import ndimage
from skimage.measure import marching_cubes, mesh_surface_area


def drops_in_3d(pieces: np.ndarray, spacing: tuple[float, ...]) -> tuple[np.ndarray, np.ndarray]:
    """`pieces` numbers the drops from 1."""
    volumes = np.bincount(pieces.ravel())[1:] * np.prod(spacing)
    boxes = enumerate(ndimage.find_objects(pieces), start=1)
    ratios = np.array([_area_ratio(pieces[box] == number, spacing) for number, box in boxes])
    return volumes, ratios * volumes ** (2 / 3)


def _area_ratio(mask: np.ndarray, spacing: tuple[float, ...]) -> float:
    """Area over volume^(2/3). Smoothing removes the voxel steps; the ratio ignores shrinking."""
    sphere = (36 * np.pi) ** (1 / 3)
    smooth = ndimage.gaussian_filter(np.pad(mask, 3).astype(np.float32), 0.8)
    if smooth.max() <= 0.55:
        return sphere
    vertices, faces, *_ = marching_cubes(smooth, 0.5, spacing=spacing)
    enclosed = abs(np.linalg.det(vertices[faces]).sum()) / 6
    return max(sphere, mesh_surface_area(vertices, faces) / enclosed ** (2 / 3))
