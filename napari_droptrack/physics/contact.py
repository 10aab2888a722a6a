"""Where a drop's free edge meets its baseline, and at what angle.

Points are complex, x + iy, in a frame in which the baseline is the real axis, below the drop.
"""

from typing import NamedTuple

import numpy as np

from napari_droptrack.physics.noise import long_run_deviation

# A local fit takes the edge from the baseline until it has turned so far, but at most this share.
LOCAL_TURN_RAD = 0.8
MAX_LOCAL_SHARE = 0.35
MIN_LOCAL_POINTS = 8


class Contact(NamedTuple):
    point: float
    direction: complex  # the unit tangent there, which points away from the surface
    error: float  # the standard error of that direction, in radians
    curvature: float  # positive if the edge turns to the left as it leaves

    def path_to(self, point: complex) -> np.ndarray:
        """Points about 1 px apart on the osculating circle, from the contact up to this one."""
        gap = abs(point - self.point)
        lengths = np.linspace(0, gap, int(gap) + 1, endpoint=False)
        half_turns = self.curvature * lengths / 2
        chords = lengths * np.sinc(half_turns / np.pi)
        return self.point + self.direction * chords * np.exp(1j * half_turns)


def local_contact(edge: np.ndarray, share: float = 1.0) -> Contact | None:
    """Extrapolate an evenly spaced edge, which begins near the baseline, back to it.

    The curve is a circle plus a cubic term, so that its curvature may change. None if it misses.
    `share` is how much of the drop's free edge this is.
    """
    span = max(int(MAX_LOCAL_SHARE / share * len(edge)), MIN_LOCAL_POINTS)
    stride = span // MIN_LOCAL_POINTS
    turned = np.abs(
        np.angle((edge[stride:span] - edge[: span - stride]) / (edge[stride] - edge[0]))
    )
    near = edge[: max(np.count_nonzero(turned < LOCAL_TURN_RAD) + stride, MIN_LOCAL_POINTS)]
    middle, half = (near[0] + near[-1]) / 2, (near[-1] - near[0]) / 2
    z = (near - middle) / half
    terms = np.column_stack([np.ones(len(z)), z.real, np.abs(z) ** 2, z.real**3])
    solver = np.linalg.pinv(terms)
    a, b, c, d = solver @ z.imag

    def level_and_gradient(z: complex) -> tuple[float, complex]:
        level = z.imag - (a + b * z.real + c * abs(z) ** 2 + d * z.real**3)
        return level, 1j - b - 2 * c * z - 3 * d * z.real**2

    point = near[0].real
    for _ in range(30):  # Newton's method, along the baseline
        level, gradient = level_and_gradient((point - middle) / half)
        point -= level / (gradient.conjugate() / half).real
        if abs(level) < 1e-7:
            break
    end = (point - middle) / half
    if not (abs(level) < 1e-7 and -3 < end.real < 0):
        return None
    slope_terms = np.array([0, 1, 2 * end.real, 3 * end.real**2])
    scatter = long_run_deviation(z.imag - terms @ solver @ z.imag)
    error = np.linalg.norm(slope_terms @ solver) * scatter / abs(gradient)
    direction = -1j * gradient / abs(gradient) * half / abs(half)
    curvature = (2 * c + 6 * d * end.real) / abs(gradient) / abs(half)
    return Contact(point, direction, float(error), curvature) if direction.imag > 0 else None


def profile_contact(points: np.ndarray, tangents: np.ndarray) -> complex:
    """The tangent, away from the surface, where a side from the apex meets it, or else NaN."""
    falling = np.flatnonzero((points.imag[:-1] > 0) & (points.imag[1:] <= 0))
    if len(falling) == 0:
        return complex(np.nan)
    around = slice(falling[0], falling[0] + 2)
    return -np.interp(0, -points.imag[around], tangents[around])
