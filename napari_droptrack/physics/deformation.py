"""Fit a decay or a damped oscillation to a drop's deformation, and turn those into a tension.

A drop's mode 2 is the complex number D exp(2iθ), for Taylor's deformation D and the angle θ of its
long axis. Along the axis on which it varies this is the signed amplitude, which passes through 0 as
the drop swings from long to flat. Times are in any one unit, and the formulas are in SI units.
"""

from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from napari_droptrack.physics.noise import long_run_deviation

MIN_PICTURES = 8
MAX_DEFORMATION = 0.3  # the fits begin below this, since a longer drop relaxes more slowly
# The shape must change by the larger of these: in D, and in px, since the pixel grid sways it too.
MIN_AMPLITUDE = 0.015
MIN_AMPLITUDE_PX = 0.3
MIN_AMPLITUDE_MISFITS = 8.0  # and by so many times the fit's RMS residual
MAX_MISFIT_NOISES = 2.0  # that residual is at most so many times the noise,
MAX_MISFIT_AMPLITUDES = 0.03  # plus this share of the amplitude
MAX_SIDEWAYS = 0.5  # a shape that turns varies across its axis too: at most this share as much
MIN_DECAY_TIMES = 2.0  # a decay is followed for so many of its 1/e times
MIN_PERIODS = 1.5
MIN_PICTURES_PER_PERIOD = 3.0
MAX_RELATIVE_MARGIN = 0.5  # a time with a wider interval is not given
PADDING = 8  # the spectrum that gives the first guess of the period is this many times finer

# The ranges of the formulas for the tension.
MAX_RESTING_DEFORMATION = 0.05
MAX_SWING = 0.2
MIN_RADIANS_PER_DECAY = 10.0  # with more damping, viscosity lowers the frequency

Estimate = tuple[float, float, float]  # a value, and the two ends of its 95% interval
_UNKNOWN = (np.nan, np.nan, np.nan)


class Course(NamedTuple):
    """rest + Re(amplitude · exp(rate · (t − start))), where the rate is complex for a swing."""

    start: float
    rest: float
    amplitude: complex
    rate: complex
    decay: Estimate
    period: Estimate

    def at(self, times: np.ndarray) -> np.ndarray:
        return self.rest + (self.amplitude * np.exp(self.rate * (times - self.start))).real


def along_own_axis(modes: np.ndarray) -> np.ndarray:
    """Turn a track's modes so that their real part is the signed amplitude, positive at its peak."""
    turned = modes * np.exp(-0.5j * np.angle(np.sum((modes - modes.mean()) ** 2)))
    return turned * np.sign(turned.real[np.abs(turned.real).argmax()])


def fit_course(times: np.ndarray, modes: np.ndarray, radius_px: float) -> Course | None:
    """The decay or the oscillation of one track's modes, or None if it does neither."""
    least = max(MIN_AMPLITUDE, MIN_AMPLITUDE_PX / radius_px)
    modes = along_own_axis(modes)
    if len(times) < MIN_PICTURES or np.ptp(modes.real) < least:
        return None
    for fit in (_fit_oscillation, _fit_decay):
        course = fit(times, modes.real)
        if course and abs(course.amplitude) > least and _holds(course, times, modes):
            return course
    return None


def _fit_decay(times: np.ndarray, signal: np.ndarray) -> Course | None:
    """It begins where the shape was last near its furthest from the end, as after a plateau."""
    rest = np.median(signal[-len(signal) // 4 :])
    away = np.abs(signal - rest)
    first = np.flatnonzero(away >= min(0.95 * away.max(), MAX_DEFORMATION))[-1]
    times, signal, away = times[first:], signal[first:], away[first:]
    if len(times) < MIN_PICTURES:
        return None
    decay = times[max(np.argmax(away < away[0] / np.e), 1)] - times[0]
    course = _least_squares(times, signal, [rest, signal[0] - rest, -1 / decay])
    is_seen = np.median(np.diff(times)) < course.decay[0] < np.ptp(times) / MIN_DECAY_TIMES
    return course if is_seen else None


def _fit_oscillation(times: np.ndarray, signal: np.ndarray) -> Course | None:
    """It begins at the first large swing. The first guess is the peak of the spectrum."""
    away = np.abs(signal - np.median(signal))
    first = np.argmax(away >= min(0.9 * away.max(), MAX_DEFORMATION))
    times, signal = times[first:], signal[first:]
    if len(times) < MIN_PICTURES:
        return None
    even, step = np.linspace(times[0], times[-1], len(times), retstep=True)
    swing = np.interp(even, times, signal) - signal.mean()
    spectrum = np.fft.rfft(swing, PADDING * len(swing))
    peak = np.abs(spectrum).argmax()
    if peak < PADDING:  # less than one period
        return None
    phasor = np.abs(swing).max() * np.exp(1j * np.angle(spectrum[peak]))
    frequency = 2 * np.pi * peak / (PADDING * len(swing) * step)
    guess = [signal.mean(), phasor.real, -2 / np.ptp(times), phasor.imag, frequency]
    course = _least_squares(times, signal, guess)
    # It is followed for as long as it lasts, or until it has fallen to a twentieth.
    followed = min(np.ptp(times), 3 / (abs(course.rate.real) or 1e-30))
    is_seen = MIN_PICTURES_PER_PERIOD * step < course.period[0] < followed / MIN_PERIODS
    return course if is_seen else None


def _least_squares(times: np.ndarray, signal: np.ndarray, guess: list[float]) -> Course:
    """The parameters are the rest, amplitude and rate, and for a swing their imaginary parts."""
    elapsed = times - times[0]

    def unpacked(values: np.ndarray) -> tuple[complex, complex, np.ndarray]:
        amplitude, rate = complex(*values[1::2]), complex(*values[2::2])
        return amplitude, rate, np.exp(np.clip(rate.real * elapsed, -50, 50) + 1j * rate.imag * elapsed)

    def residuals(values: np.ndarray) -> np.ndarray:
        amplitude, _, wave = unpacked(values)
        return values[0] + (amplitude * wave).real - signal

    def slopes(values: np.ndarray) -> np.ndarray:
        amplitude, _, wave = unpacked(values)
        by_rate = amplitude * elapsed * wave
        columns = [np.ones(len(wave)), wave.real, by_rate.real, -wave.imag, -by_rate.imag]
        return np.column_stack(columns[: len(values)])

    found = optimize.leastsq(residuals, guess, Dfun=slopes, full_output=True, maxfev=40)[0]
    amplitude, rate, _ = unpacked(found)
    freedom = len(times) - len(found)
    scatter = long_run_deviation(residuals(found)) * np.sqrt(len(times) / freedom)
    errors = scatter * np.linalg.norm(np.linalg.pinv(slopes(found)), axis=1)
    margins = special.stdtrit(freedom, 0.975) * errors
    decay = _inverse(-rate.real, margins[2])
    period = _inverse(abs(rate.imag) / (2 * np.pi), margins[-1] / (2 * np.pi))
    return Course(times[0], found[0], amplitude, rate, decay, period)


def _inverse(rate: float, margin: float) -> Estimate:
    if not margin < MAX_RELATIVE_MARGIN * rate:
        return _UNKNOWN
    return 1 / rate, 1 / (rate + margin), 1 / (rate - margin)


def _holds(course: Course, times: np.ndarray, modes: np.ndarray) -> bool:
    """Whether the fit leaves little but noise, and the shape keeps its axis."""
    times, modes = times[times >= course.start], modes[times >= course.start]
    residuals = modes.real - course.at(times)
    noise = np.diff(residuals).std() / np.sqrt(2)  # von Neumann's estimate, which ignores trends
    misfit, amplitude = residuals.std(), abs(course.amplitude)
    sideways = np.sqrt(max(modes.imag.var() - noise**2, 0))
    return bool(
        MIN_AMPLITUDE_MISFITS * misfit < amplitude
        and misfit < MAX_MISFIT_NOISES * noise + MAX_MISFIT_AMPLITUDES * amplitude
        and sideways < MAX_SIDEWAYS * modes.real.std()
    )


def tension_by_relaxation(
    decay: np.ndarray, radius: np.ndarray, outer_viscosity: float, drop_viscosity: float
) -> np.ndarray:
    """Taylor's theory of a slightly deformed drop in creeping flow, far from any wall."""
    ratio = drop_viscosity / outer_viscosity
    factor = (2 * ratio + 3) * (19 * ratio + 16) / (40 * (ratio + 1))
    return factor * outer_viscosity * radius / decay


def tension_by_oscillation(
    period: np.ndarray, radius: np.ndarray, outer_density: float, drop_density: float
) -> np.ndarray:
    """Lamb's formula for mode 2 of a free drop that swings a little, and is hardly damped."""
    return (2 * np.pi / period) ** 2 * radius**3 * (3 * drop_density + 2 * outer_density) / 24
