"""Plots of shape codes and Fourier descriptors. Each returns the numbers that it shows.

A shape code is a droplet's place (z1, z2) in the autoencoder's latent space. A model's `landmarks`
are the codes of a few reference shapes, such as a circle and a bullet. Its `decode` turns codes
into outlines of (shapes, points, 2), as (y, x). cₙ is an outline's complex Fourier coefficient of
order n.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.transforms import Affine2D

from napari_droptrack.outlines import geometry
from napari_droptrack.plots import figures
from napari_droptrack.plots.figures import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    PINK,
    legend_above,
    unit_and_label,
)
from napari_droptrack.shape import fourier

Decode = Callable[[np.ndarray], np.ndarray]
MAX_POINTS = 5000  # more would only hide each other, and slow the map
ATLAS_GRID = (8, 5)  # columns and rows
ATLAS_RADIUS = 0.315  # of a drawn shape, as a share of the figure's width per column
ATLAS_MAX_REACH_RADII = 1.6  # a longer shape is shrunk to this, so that it fits its cell
MIN_SPECTRUM_ORDERS = 12  # the plots show at least this many harmonics
MIN_TRUNCATION_ORDERS = 20
MODE_COLOURS = {2: BLUE, 3: ORANGE, 4: GREEN, 5: PINK}


def atlas(axes: Axes, codes: np.ndarray, decode: Decode, landmarks: np.ndarray) -> None:
    """Draw the decoded outlines of a grid of codes that spans `codes` and `landmarks`."""
    spanned = np.vstack([codes, landmarks])
    low, high = spanned.min(axis=0), spanned.max(axis=0)
    columns, rows = ATLAS_GRID
    z1, z2 = np.meshgrid(np.linspace(low[0], high[0], columns), np.linspace(low[1], high[1], rows))
    grid = np.column_stack([z1.ravel(), z2.ravel()])
    outlines = decode(grid)[:, ::4, ::-1]  # every fourth point, as (x, y)
    reach = np.abs(outlines).max(axis=(1, 2), keepdims=True)
    outlines /= np.maximum(reach, ATLAS_MAX_REACH_RADII)
    inches = ATLAS_RADIUS * figures.width_inches(axes) / columns
    shapes = PolyCollection(
        list(outlines),
        offsets=grid,
        offset_transform=axes.transData,
        facecolors="none",
        edgecolors=GREY,
    )
    # Sized on the page rather than in data, so that a circle stays round.
    shapes.set(
        transform=Affine2D().scale(inches) + axes.figure.dpi_scale_trans, linewidth=0.7, alpha=0.7
    )
    axes.add_collection(shapes, autolim=False)
    cell_size = (high - low) / (np.array(ATLAS_GRID) - 1)
    margin = 0.7 * cell_size  # so that the outer shapes fit
    xlim, ylim = zip(low - margin, high + margin, strict=True)
    axes.set(xlabel="z1", ylabel="z2", xlim=xlim, ylim=ylim)


def shape_map(
    axes: Axes,
    table: pd.DataFrame,
    decode: Decode,
    landmarks: np.ndarray,
    colour_by: str | None = None,
) -> pd.DataFrame:
    """Plot the counted droplets' codes. A cross marks a shape that the model cannot represent."""
    counted = table[table.counted]
    drawn = counted.sample(MAX_POINTS, random_state=0) if len(counted) > MAX_POINTS else counted
    familiar = drawn[~drawn.unfamiliar]
    unfamiliar = drawn[drawn.unfamiliar]
    atlas(axes, counted[["z1", "z2"]].to_numpy(), decode, landmarks)
    scatter = partial(axes.scatter, familiar.z1, familiar.z2, s=10, linewidths=0)
    if colour_by is None:
        scatter(c=BLUE)
    elif colour_by == "track":
        scatter(c=familiar.track % 10, cmap="tab10")
    else:
        unit, label = unit_and_label(colour_by, counted[colour_by])
        points = scatter(c=familiar[colour_by].astype(float) * unit.factor, cmap="cool")
        axes.figure.colorbar(points, ax=axes, label=label, aspect=30, pad=0.02)
    if len(unfamiliar):
        x, y = unfamiliar.z1, unfamiliar.z2
        axes.scatter(x, y, s=16, c=ORANGE, marker="x", linewidths=0.8, label="unfamiliar shape")
    legend_above(axes, borderaxespad=0)
    extra = [colour_by] if colour_by else []
    return counted[list(dict.fromkeys(["droplet", "frame", "z1", "z2", "unfamiliar", *extra]))]


def track_path(
    axes: Axes, track: pd.DataFrame, decode: Decode, landmarks: np.ndarray
) -> pd.DataFrame:
    """Plot how one track's code moves over the map."""
    atlas(axes, track[["z1", "z2"]].to_numpy(), decode, landmarks)
    axes.plot(track.z1, track.z2, ".-", color=BLUE, linewidth=1)
    axes.plot(track.z1[:1], track.z2[:1], "o", color=PINK, label="start")
    legend_above(axes, borderaxespad=0)
    return track[["frame", "z1", "z2"]]


def mode_amplitudes(axes: Axes, times: pd.Series, contours: np.ndarray) -> pd.DataFrame:
    """Plot each mode over time. Mode m, a ripple with m lobes, is (|c₁₊ₘ| + |c₁₋ₘ|) / |c₁|."""
    harmonics = 1 + max(MODE_COLOURS)
    magnitudes = np.abs(geometry.fourier_coefficients(contours, harmonics))
    c = dict(zip(fourier.orders(harmonics), magnitudes.T, strict=True))
    numbers = pd.DataFrame({times.name: times.to_numpy()})
    unit, label = unit_and_label(str(times.name), times)
    for mode, colour in MODE_COLOURS.items():
        amplitude = (c[1 + mode] + c[1 - mode]) / c[1]
        numbers[f"mode_{mode}"] = amplitude
        axes.plot(times * unit.factor, amplitude, ".-", color=colour, label=f"m = {mode}")
    axes.set(xlabel=label, ylabel="amplitude / radius")
    legend_above(axes, ncols=4, columnspacing=0.8, handlelength=1)
    return numbers


def spectrum(axes: Axes, contour: np.ndarray, harmonics: int) -> pd.DataFrame:
    """Draw a bar for each |cₙ|, coloured by its mode. Orders above `harmonics` are faint."""
    highest_order = max(harmonics, MIN_SPECTRUM_ORDERS)
    n = fourier.orders(highest_order)
    magnitudes = np.abs(geometry.fourier_coefficients(contour, highest_order))
    n, magnitudes = n[n != 0], magnitudes[n != 0]  # c₀ is only the outline's position
    modes = np.abs(n - 1)
    bars = axes.bar(n, magnitudes, color=[MODE_COLOURS.get(mode, GREY) for mode in modes])
    for bar, order, mode in zip(bars, n, modes, strict=True):
        bar.set_alpha(1 if abs(order) <= harmonics else 0.35)
        if order > 0 and mode in MODE_COLOURS:
            bar.set_label(f"m = {mode}")
    axes.set(yscale="log", ylabel="|cₙ| (px)", ylim=(1e-4 * magnitudes.max(), None))
    axes.set_xlabel("harmonic n; mode m, with m lobes, is n = 1 ± m")
    legend_above(axes, ncols=4, columnspacing=0.8, handlelength=1)
    return pd.DataFrame({"n": n, "mode": modes, "amplitude_px": magnitudes})


def truncation(axes: Axes, contour: np.ndarray, harmonics: int) -> pd.DataFrame:
    """Plot the RMS error of the rebuilt outline against the number of harmonics kept."""
    error = fourier.truncation_error(contour)[: max(harmonics, MIN_TRUNCATION_ORDERS)]
    n = np.arange(1, len(error) + 1)
    axes.semilogy(n, np.maximum(error, 1e-4), ".-", color=BLUE)  # a log axis cannot show zero
    axes.axvline(harmonics, color=ORANGE)
    axes.locator_params("x", integer=True)
    axes.set(xlabel="harmonics", ylabel="RMS error (px)")
    return pd.DataFrame({"harmonics": n, "rms_error_px": error})


def held_out_errors(axes: Axes, errors: np.ndarray, pca_errors: np.ndarray) -> pd.DataFrame:
    """Plot a shape model's errors on unseen droplets, beside those of principal components."""
    edges = np.histogram_bin_edges([errors, pca_errors], bins=30)
    methods = [("autoencoder", errors, BLUE), ("2-component PCA", pca_errors, ORANGE)]
    for name, values, colour in methods:
        label = f"{name}, mean {values.mean():.4f}"
        axes.hist(values, edges.tolist(), color=colour, alpha=0.6, label=label)
    axes.set(xlabel="held-out RMS error (radii)", ylabel="droplets")
    figures.legend(axes)
    return pd.DataFrame({"autoencoder": errors, "pca": pca_errors})
