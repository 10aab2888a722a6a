"""Fit the Young-Laplace profile of an axisymmetric drop to its free edge (drop shape analysis).

Along the meridian, at a distance r from the axis and a depth z behind the apex, the tangent turns
as dφ/ds = 2 / R₀ + c z − sin φ / r. The capillary constant c = Δρ g / γ is positive where gravity
flattens the drop, and negative where it stretches it. Points are complex, x + iy, in px.
"""

from typing import NamedTuple

import numpy as np

from napari_droptrack.physics.noise import long_run_deviation
from napari_droptrack.support.compiling import compiled, contiguous

STEPS = 96  # of the Runge-Kutta method, along one side
MAX_ITERATIONS = 40
CONVERGED_PX = 1e-3  # the fit ends when a step moves the profile by less
OUTLIER_SIGMAS = 2.5  # further points count less, by Huber's weights
TILT_PRIOR = 0.3  # px² per rad². It only holds the axis of a sphere, which has none of its own

# The parameters, in order. Their unit of length is the meridian's length.
_X, _Y, _TILT, _CURVATURE, _CAPILLARY = range(5)


class Profile(NamedTuple):
    apex: complex
    axis: complex  # the unit vector from the apex into the drop
    apex_radius: float
    capillary: float  # c, per px²
    length: float  # how far the meridian is followed

    @property
    def bond_number(self) -> float:
        return abs(self.capillary) * self.apex_radius**2

    def sides(self) -> tuple[np.ndarray, np.ndarray]:
        """The points of both sides from the apex on, and their unit tangents, as (2, STEPS + 1)."""
        shape = _meridian(self.length / self.apex_radius, self.capillary * self.length**2)
        points, tangents = (np.stack([side, -side.conj()]) * -1j * self.axis for side in shape[:2])
        return self.apex + self.length * points, tangents


class Fit(NamedTuple):
    profile: Profile
    residuals: np.ndarray  # how far each point lies outside the profile
    error: float  # the standard error of c, by the scatter of the points
    change_per_px: float  # how much c would change if the true edge lay 1 px further out
    change_per_stretch: float  # and per relative stretch of the picture along the axis
    stretch: float  # the stretch that the residuals show, beyond what their noise could

    @property
    def rms(self) -> float:
        return float(np.sqrt(np.mean(self.residuals**2)))


def fit_profile(edge: np.ndarray, apex: complex, axis: complex, length: float) -> Fit:
    """Fit position, tilt, size and shape to the points of an edge, from a rough apex and axis.

    The meridian is followed for this `length`, which must take it past the edge's ends.
    """
    in_frame = contiguous((edge - apex) * 1j / axis, complex)  # r + iz
    # The circle through the apex that best fits the nearer half of the points is the start.
    near = in_frame[np.abs(in_frame) <= np.median(np.abs(in_frame))] / length
    curvature = 2 * (near.imag @ np.abs(near) ** 2) / (np.abs(near) ** 4).sum()
    start = np.array([0, 0, 0, curvature, 0], float)
    found, residuals, slopes = _levenberg_marquardt(in_frame / length, start, length)

    solver = np.linalg.solve(_normal_matrix(slopes, length), slopes.T)
    sensitivity = solver[_CAPILLARY] / length**3
    residuals *= length
    profile = Profile(
        apex=apex + complex(found[_X], found[_Y]) * length * axis / 1j,
        axis=axis * np.exp(1j * found[_TILT]),
        apex_radius=length / found[_CURVATURE],
        capillary=found[_CAPILLARY] / length**2,
        length=length,
    )
    scatter = long_run_deviation(residuals)
    error = float(np.linalg.norm(sensitivity)) * scatter
    stretched = in_frame.imag * slopes[:, _Y]  # how far a stretch moves each point outward
    wave = stretched - slopes @ (solver @ stretched)  # and what of that no parameter takes up
    size = np.linalg.norm(wave) + 1e-12
    shown = residuals @ wave / size
    noise = long_run_deviation(residuals - shown * wave / size)
    stretch = np.sqrt(max(shown**2 - (2 * noise) ** 2, 0)) / size
    return Fit(profile, residuals, error, sensitivity.sum(), sensitivity @ stretched, stretch)


@compiled
def _levenberg_marquardt(
    points: np.ndarray, start: np.ndarray, length: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The parameters, with the residuals and slopes of `_linearised`, in units of `length`."""
    best, damping = start, 1e-4
    residuals, slopes = _linearised(points, best)
    for _ in range(MAX_ITERATIONS):
        limit = OUTLIER_SIGMAS * 1.48 * np.median(np.abs(residuals)) + 1e-12
        weights = np.sqrt(np.minimum(1, limit / (np.abs(residuals) + 1e-30)))
        weighted = slopes * weights.reshape(-1, 1)
        normal = _normal_matrix(weighted, length)
        pull = weighted.T @ (weights * residuals)
        pull[_TILT] -= TILT_PRIOR / length**2 * best[_TILT]
        step = np.linalg.solve(normal + damping * np.diag(np.diag(normal)), pull)
        if np.abs(slopes @ step).max() * length < CONVERGED_PX:
            break
        tried, tried_slopes = _linearised(points, best + step)
        is_better = ((weights * tried) ** 2).sum() < ((weights * residuals) ** 2).sum()
        if is_better and np.isfinite(tried_slopes.sum()):
            best, residuals, slopes = best + step, tried, tried_slopes
            damping /= 30
        else:
            damping = max(10 * damping, 1e-5)
    return best, residuals, slopes


@compiled
def _normal_matrix(slopes: np.ndarray, length: float) -> np.ndarray:
    normal = slopes.T @ slopes + 1e-14 * np.eye(slopes.shape[1])
    normal[_TILT, _TILT] += TILT_PRIOR / length**2
    return normal


@compiled
def _linearised(points: np.ndarray, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each point's distance outside the profile, and how far each parameter moves that outward."""
    curvature, capillary, nudge = parameters[_CURVATURE], parameters[_CAPILLARY], 1e-6
    meridian, tangents, turning = _meridian(curvature, capillary)
    by_curvature = (_meridian(curvature + nudge, capillary)[0] - meridian) / nudge
    by_capillary = (_meridian(curvature, capillary + nudge)[0] - meridian) / nudge
    tilt = np.exp(1j * parameters[_TILT])
    residuals, slopes = np.empty(len(points)), np.empty((len(points), len(parameters)))
    for row in range(len(points)):
        upright = (points[row] - complex(parameters[_X], parameters[_Y])) / tilt
        on_right = complex(abs(upright.real), upright.imag)
        nearest, least = 0, np.inf
        for step in range(len(meridian)):
            apart = on_right - meridian[step]
            if apart.real**2 + apart.imag**2 < least:
                nearest, least = step, apart.real**2 + apart.imag**2
        offset = (on_right - meridian[nearest]) * tangents[nearest].conjugate()
        residuals[row] = turning[nearest] * offset.real**2 / 2 - offset.imag
        outward = -1j * tangents[nearest]
        slopes[row, _CURVATURE] = (by_curvature[nearest] * outward.conjugate()).real
        slopes[row, _CAPILLARY] = (by_capillary[nearest] * outward.conjugate()).real
        outward *= np.exp(1j * turning[nearest] * offset.real)
        outward = outward if upright.real >= 0 else -outward.conjugate()
        slopes[row, _TILT] = (1j * upright * outward.conjugate()).real
        slopes[row, _X], slopes[row, _Y] = (outward * tilt).real, (outward * tilt).imag
    return residuals, slopes


@compiled
def _meridian(curvature: float, capillary: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The points r + iz of a meridian of unit length, with its unit tangents and its dφ/ds."""

    def turn(point: complex, tangent: complex) -> float:
        across = tangent.imag / point.real if point.real > 1e-9 else curvature
        return 2 * curvature + capillary * point.imag - across

    points, tangents = np.zeros(STEPS + 1, np.complex128), np.ones(STEPS + 1, np.complex128)
    turning, h = np.full(STEPS + 1, curvature), 1 / STEPS
    for step in range(STEPS):
        point, t1 = points[step], tangents[step]
        k1 = 1j * t1 * turning[step]
        t2 = t1 + h / 2 * k1
        k2 = 1j * t2 * turn(point + h / 2 * t1, t2)
        t3 = t1 + h / 2 * k2
        k3 = 1j * t3 * turn(point + h / 2 * t2, t3)
        t4 = t1 + h * k3
        k4 = 1j * t4 * turn(point + h * t3, t4)
        points[step + 1] = point + h / 6 * (t1 + 2 * t2 + 2 * t3 + t4)
        tangents[step + 1] = t1 + h / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
        turning[step + 1] = turn(points[step + 1], tangents[step + 1])
        if points[step + 1].real < h / 2:  # back at the axis, where the profile ends
            points[step + 1 :], tangents[step + 1 :] = point, t1
            turning[step + 1 :] = turning[step]
            break
    return points, tangents, turning
