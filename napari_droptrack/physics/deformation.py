"""Fit a decay or a damped oscillation to a drop's deformation, and turn those into a tension.

A drop's mode 2 is the complex number D exp(2iθ), for Taylor's deformation D and the angle θ of its
long axis. Along the axis on which it varies this is the signed amplitude, which passes through 0 as
the drop swings from long to flat. Times are in any one unit, and the formulas are in SI units.
"""

from typing import NamedTuple

import numpy as np
from scipy import optimize, special, stats

from napari_droptrack.physics.noise import long_run_deviation

MIN_PICTURES = 8
MAX_DEFORMATION = 0.3  # the fits begin below this, since a longer drop relaxes more slowly
NEAR_PEAK = 0.85  # and at this share of the peak
# The shape must change by the larger of these: in D, and in px, since the pixel grid sways it too.
MIN_AMPLITUDE = 0.015
MIN_AMPLITUDE_PX = 0.3
MIN_AMPLITUDE_MISFITS = 8.0  # and by so many times the fit's RMS residual
MAX_MISFIT_NOISES = 1.5  # its typical residual is at most so many times the noise,
MAX_MISFIT_AMPLITUDES = 0.02  # plus this share of the amplitude
MAX_SIDEWAYS = 0.5  # a shape that turns varies across its axis too: at most this share as much
MIN_DECAY_TIMES = 2.0  # a decay is followed for so many of its 1/e times
MIN_PERIODS = 1.5
MIN_PICTURES_PER_PERIOD = 3.0
MAX_RELATIVE_MARGIN = 0.5  # a time with a wider interval is not given
DECAY_MARGIN = 0.015  # relative: outlines lag or lead a little, which no residual shows
ROUNDS = 3
OUTLIER_MEDIANS = 6.0  # an outlier has so many times the median residual,
MIN_OUTLIER = 0.02  # and this share of the signal's range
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
    """Turn a track's modes, so that the real part is the signed amplitude, positive at its peak."""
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
    first = np.flatnonzero(away >= min(NEAR_PEAK * away.max(), MAX_DEFORMATION))[-1]
    times, signal, away = times[first:], signal[first:], away[first:]
    if len(times) < MIN_PICTURES:
        return None
    decay = times[max(int(np.argmax(away < away[0] / np.e)), 1)] - times[0]
    course = _robust_fit(times, signal, [rest, signal[0] - rest, -1 / decay])
    is_seen = np.median(np.diff(times)) < course.decay[0] < np.ptp(times) / MIN_DECAY_TIMES
    return course if is_seen else None


def _fit_oscillation(times: np.ndarray, signal: np.ndarray) -> Course | None:
    """It begins at the first large swing. The first guess is the peak of the spectrum."""
    away = np.abs(signal - np.median(signal))
    first = np.argmax(away >= min(NEAR_PEAK * away.max(), MAX_DEFORMATION))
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
    course = _robust_fit(times, signal, guess)
    # It is followed for as long as it lasts, or until it has fallen to a twentieth.
    followed = min(np.ptp(times), 3 / (abs(course.rate.real) or 1e-30))
    is_seen = MIN_PICTURES_PER_PERIOD * step < course.period[0] < followed / MIN_PERIODS
    return course if is_seen else None


def _robust_fit(times: np.ndarray, signal: np.ndarray, guess: list[float]) -> Course:
    """Least squares, done again without the outliers, since an outline may be wrong for a frame."""
    elapsed = times - times[0]
    found, is_used = np.array(guess), np.ones(len(times), bool)
    for _ in range(ROUNDS):
        used = elapsed[is_used], signal[is_used]
        found = optimize.leastsq(_residuals, found, used, _slopes, full_output=True, maxfev=40)[0]
        misfits = np.abs(_residuals(found, elapsed, signal))
        is_used = misfits <= max(OUTLIER_MEDIANS * np.median(misfits), MIN_OUTLIER * np.ptp(signal))
        if is_used.sum() in (len(used[0]), *range(MIN_PICTURES)):
            break

    freedom = len(used[0]) - len(found)
    scatter = long_run_deviation(_residuals(found, *used)) * np.sqrt(len(used[0]) / max(freedom, 1))
    errors = scatter * np.linalg.norm(np.linalg.pinv(_slopes(found, *used)), axis=1)
    margins = special.stdtrit(freedom, 0.975) * errors
    amplitude, rate, _ = _terms(found, elapsed)
    decay = _inverse(-rate.real, np.hypot(margins[2], DECAY_MARGIN * rate.real))
    period = _inverse(abs(rate.imag) / (2 * np.pi), margins[-1] / (2 * np.pi))
    return Course(times[0], found[0], amplitude, rate, decay, period)


def _terms(parameters: np.ndarray, elapsed: np.ndarray) -> tuple[complex, complex, np.ndarray]:
    """The parameters are the rest, amplitude and rate, and for a swing their imaginary parts."""
    amplitude, rate = complex(*parameters[1::2]), complex(*parameters[2::2])
    exponents = (rate.real * elapsed).clip(-50, 50) + 1j * rate.imag * elapsed
    return amplitude, rate, np.exp(exponents)


def _residuals(parameters: np.ndarray, elapsed: np.ndarray, signal: np.ndarray) -> np.ndarray:
    amplitude, _, wave = _terms(parameters, elapsed)
    return parameters[0] + (amplitude * wave).real - signal


def _slopes(parameters: np.ndarray, elapsed: np.ndarray, _: np.ndarray) -> np.ndarray:
    amplitude, _rate, wave = _terms(parameters, elapsed)
    by_rate = amplitude * elapsed * wave
    columns = [np.ones(len(wave)), wave.real, by_rate.real, -wave.imag, -by_rate.imag]
    return np.column_stack(columns[: len(parameters)])


def _inverse(rate: float, margin: float) -> Estimate:
    if not margin < MAX_RELATIVE_MARGIN * rate:
        return _UNKNOWN
    return 1 / rate, 1 / (rate + margin), 1 / (rate - margin)


def _holds(course: Course, times: np.ndarray, modes: np.ndarray) -> bool:
    """Whether the fit leaves little but noise, and the shape keeps its axis."""
    times, modes = times[times >= course.start], modes[times >= course.start]
    residuals = modes.real - course.at(times)
    # Successive differences show the noise, and hardly any of a trend.
    noise = stats.median_abs_deviation(np.diff(residuals), scale="normal") / np.sqrt(2)
    misfit, amplitude = stats.median_abs_deviation(residuals, scale="normal"), abs(course.amplitude)
    sideways = np.sqrt(max(modes.imag.var() - noise**2, 0))
    return bool(
        MIN_AMPLITUDE_MISFITS * residuals.std() < amplitude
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
