"""Pictures of pendant and sessile drops whose tension and contact angles are known.

Points are complex, x + iy, in px. The profiles come from SciPy's integrator, not from the fit's.
"""

from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw
from scipy import integrate, ndimage

SAMPLES_PER_SIDE = 8  # a pixel is sampled this many times along each axis
LIGHT, DARK = 215.0, 20.0
_FAR = 5000


@dataclass(frozen=True)
class Camera:
    shape: tuple[int, int] = (480, 640)
    tilt_deg: float = 0.0  # about the middle of the picture
    blur_px: float = 1.0
    noise: float = 2.0
    seed: int = 0

    def cover(self, polygon: np.ndarray) -> np.ndarray:
        """The share of each pixel within a polygon, whose origin is the middle of the picture."""
        height, width = self.shape
        turned = polygon * np.exp(1j * np.radians(self.tilt_deg)) + complex(width, height) / 2
        fine = Image.new("L", (width * SAMPLES_PER_SIDE, height * SAMPLES_PER_SIDE))
        corners = turned * SAMPLES_PER_SIDE
        ImageDraw.Draw(fine).polygon(
            np.column_stack([corners.real, corners.imag]).ravel().tolist(), 255
        )
        return np.asarray(fine.reduce(SAMPLES_PER_SIDE)) / 255

    def take(self, light: np.ndarray) -> np.ndarray:
        """An 8-bit picture of a scene that lets this share of the lamp's light through."""
        y, x = np.ogrid[-1 : 1 : 1j * self.shape[0], -1 : 1 : 1j * self.shape[1]]
        lamp = (LIGHT - DARK) * (1 - 0.06 * (x**2 + y**2) + 0.04 * x)
        picture = ndimage.gaussian_filter(DARK + lamp * light, self.blur_px)
        picture += np.random.default_rng(self.seed).normal(0, self.noise, self.shape)
        return picture.clip(0, 255).round().astype(np.uint8)


def meridian(bond: float) -> tuple[np.ndarray, np.ndarray]:
    """The points r + iz from the apex, in its radius, and the tangent's angle at each.

    The Bond number is positive for a sessile drop, and negative for a pendant one.
    """

    def slopes(_: float, state: np.ndarray) -> list[float]:
        r, z, angle = state
        return [np.cos(angle), np.sin(angle), 2 + bond * z - (np.sin(angle) / r if r else 1)]

    lengths = np.linspace(0, 4.5, 3000)
    r, z, angle = integrate.solve_ivp(slopes, (0, 4.5), [0, 0, 0], t_eval=lengths, rtol=1e-9).y
    is_drop = np.logical_and.accumulate((angle < np.pi) & (r >= 0))
    return (r + 1j * z)[is_drop], angle[is_drop]


def _both_sides(side: np.ndarray) -> np.ndarray:
    return np.append(-side[::-1].conj(), side)


def pendant(
    bond: float, width_px: float, camera: Camera, needle_widths: float = 0.4
) -> tuple[np.ndarray, float]:
    """A drop on a needle, and its capillary length in px. The needle is wider if the neck is."""
    side, _ = meridian(-bond)
    equator = int(np.argmax(np.diff(side.real) < 0))
    has_ended = (side.real < needle_widths * side.real[equator]) | (np.gradient(side.real) > 0)
    side = side[: equator + 2 + np.argmax(has_ended[equator + 2 :])]
    scale = width_px / 2 / side.real[equator]
    side = scale * (side.conj() + 0.55j * side.imag[-1])
    body = _both_sides(np.append(side, side[-1] - 1j * _FAR))
    return camera.take(1 - camera.cover(body)), scale / np.sqrt(bond)


def sessile(
    angle_deg: float,
    width_px: float,
    camera: Camera,
    bond: float = 0.3,
    reflectance: float = 0.0,
    horizon_px: float = np.inf,
) -> np.ndarray:
    """A drop on a surface, which may mirror it and the lamp down to a horizon."""
    side, angles = meridian(bond)
    contact = np.interp(np.radians(angle_deg), angles, side)
    side = np.append(side[angles < np.radians(angle_deg)], contact)
    side = (side - 1j * contact.imag) * width_px / 2 / side.real.max()
    level = -0.35j * side[0].imag
    body = camera.cover(level + _both_sides(np.append(side, side[::-1].conj())))
    below = np.array([-1, 1, 1 + 1j, -1 + 1j]) * _FAR + level
    surface, front = camera.cover(below), camera.cover(below + 1j * min(horizon_px, _FAR))
    return camera.take((1 - body) * (1 - surface + reflectance * (surface - front)))
