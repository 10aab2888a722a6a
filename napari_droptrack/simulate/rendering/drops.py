"""Paint all the drops of a layout, with their differences, their defocus and what they hold."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from napari_droptrack.outlines import geometry
from napari_droptrack.simulate.noise import log_uniform
from napari_droptrack.simulate.rendering import appearances, layouts, rig
from napari_droptrack.simulate.rendering.appearances import Appearance
from napari_droptrack.simulate.rendering.clarity import DEFOCUS_ALLOWANCE_PX
from napari_droptrack.simulate.rendering.layouts import Layout
from napari_droptrack.simulate.rendering.painting import paint

# A larger core is painted but not outlined, since the finder gives one ellipse for both rims.
_MAX_SHARE_OF_OUTLINED_CORE = 0.66


class _Cargo(NamedTuple):
    """The cells, beads or inner drops that the drops of a scene hold."""

    appearance: Appearance
    radius_share: float  # Their radius, as a share of their host's half-width.
    max_count: int  # The most that one host holds.


def paint_drops(
    canvas: np.ndarray, layout: Layout, appearance: Appearance, is_deep: bool, rng: Generator
) -> tuple[list[np.ndarray], np.ndarray]:
    """Paint the drops and their contents. Return all the outlines, and their defocus in px."""
    hosts = layout.drops  # A host is a drop that may hold cargo.
    # A front-lit drop magnifies the surface under it, and so hides its fine texture.
    background = ndimage.gaussian_filter(canvas, 3 if appearance.front_lit else 0)
    for jet in layout.jets:
        paint(canvas, jet, appearance, rng)
    for solid in layout.solids:
        dark_rim = appearance.rim if appearance.rim < 1 else 0.3
        rig.add_solid(canvas, solid, rng.choice([dark_rim, rng.uniform(0.02, 0.4)]), rng)
    # `variety` is how much the drops differ in appearance.
    if is_deep:
        variety = rng.uniform(0.2, 0.8)
        typical_defocus = log_uniform(rng, 1, 8)
    else:
        variety = rng.uniform(0, 0.6 if appearance.emits else 0.3)
        slight_defocus = rng.uniform(0, 1.2)
        typical_defocus = slight_defocus if appearance.solid else 0.0
    # At 0 a rim scales with its drop, as by refraction. At 1 all are as wide, as by diffraction.
    rim_exponent = 0 if appearance.front_lit else rng.uniform(0, 0.8)
    typical_radius = float(np.median([geometry.radius(host) for host in hosts])) if hosts else 1

    has_highlights = appearance.front_lit or appearance.spot or appearance.glints
    is_transparent = appearance.interior + appearance.dome > 0.4 and not has_highlights
    is_transparent &= not (layout.bodies or layout.holes)
    cargo = _random_cargo(appearance, is_transparent, len(hosts), rng)
    if is_transparent and typical_radius > 30 and len(hosts) < 12 and rng.random() < 0.3:
        # These few large drops are crammed with cells.
        cargo = _Cargo(cargo.appearance, radius_share=rng.uniform(0.06, 0.16), max_count=200)
        thin_rim = min(appearance.rim_width, log_uniform(rng, 0.015, 0.15))
        appearance = replace(appearance, rim_width=thin_rim)

    # In an assay, some of the drops are far dimmer than the rest.
    is_assay = appearance.emits and appearance.solid and rng.random() < 0.45
    is_dim = rng.random(len(hosts)) < is_assay * rng.uniform(0.05, 0.95)
    contrasts = appearance.contrast * np.where(is_dim, log_uniform(rng, 0.05, 0.5), 1)
    full_contrast_radius = rng.uniform(6, 12)  # A smaller drop fades, if its appearance says so.

    drops = []
    defocus = []
    for index, host in enumerate(hosts):
        radius = geometry.radius(host)
        scaled = replace(
            appearance,
            rim_width=appearance.rim_width * (typical_radius / radius) ** rim_exponent,
            contrast=contrasts[index] * min(radius / full_contrast_radius, 1) ** appearance.fading,
        )
        if appearance.front_lit:  # The light is focused within a flat drop, and beyond a tall one.
            flatness = np.exp(rng.normal(0, 0.5)) * min(radius / 14, 1.3)
            shadow = max(appearance.shadow / flatness**0.5, -1.3)
            scaled = replace(scaled, caustic=min(appearance.caustic * flatness, 2.6), shadow=shadow)
        blur = typical_defocus * abs(rng.normal()) * rng.random() ** 0.5
        if is_deep and rng.random() < 0.18:  # This drop is far out of focus.
            blur = min((radius + DEFOCUS_ALLOWANCE_PX) * rng.uniform(0.12, 0.35), 14)
        sphere = layout.spheres[index] if layout.spheres else None
        body = layout.bodies.get(index, host)
        paint(canvas, body, appearances.vary(scaled, variety, rng), rng, blur, sphere, background)
        contents = []
        if cargo.max_count:
            contents = layouts.inner_drops(host, cargo.radius_share, cargo.max_count, rng)
        for drop in contents:
            paint(canvas, drop, appearances.vary(cargo.appearance, variety, rng), rng, blur)
        outlined = [host, *contents] if cargo.radius_share < _MAX_SHARE_OF_OUTLINED_CORE else [host]
        drops += outlined
        defocus += [blur] * len(outlined)
        for hole in layout.holes.get(index, ()):
            paint(canvas, hole, Appearance(rim=1, opaque=True), rng, background=background)
    for film in layout.films:
        paint(canvas, film, appearances.film(rng), rng, rng.uniform(0, 1.5))
    return drops, np.array(defocus)


def _random_cargo(
    host_appearance: Appearance, is_transparent: bool, host_count: int, rng: Generator
) -> _Cargo:
    """Return the cargo of a scene. In most scenes its `max_count` is 0."""
    imaging = appearances.fluorescence if host_appearance.emits else appearances.bright_field
    appearance = imaging(rng)
    if not host_appearance.emits and rng.random() < 0.4:
        appearance = appearances.bead(rng)
    radius_share = log_uniform(rng, 0.1, 0.6) if rng.random() < 0.9 else rng.uniform(0.72, 0.88)
    has_cargo = is_transparent and rng.random() < 0.3 and host_count < 70
    return _Cargo(appearance, radius_share, max_count=rng.choice([1, 3, 12]) if has_cargo else 0)
