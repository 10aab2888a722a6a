"""Tension, contact angles and deformation: python benchmarks/physics.py [PART ...]"""

import sys
from collections import defaultdict

import numpy as np
from common import IMAGES, SHARED, run, seconds, show

import napari_droptrack as dt
from napari_droptrack.physics.attached import GRAVITY
from napari_droptrack.simulate import goniometer, targets
from napari_droptrack.simulate.goniometer import Camera

sys.path.insert(0, str(SHARED / "tools"))
import silent_errors

SEED = 11  # nothing was set on it
PIXELS_UM = {"pendant_water": 1000 / 57, "bubble_on_needle": 3.1}
SUFFIXES = {".png", ".jpg", ".tif", ".tiff", ".bmp", ".gif", ".mp4", ".avi"}


def camera(rng, shape):
    return Camera(
        shape, rng.uniform(-3, 3), rng.uniform(0.6, 2), rng.uniform(1, 5), rng.integers(99)
    )


def against(truth, result, name):
    """A figure's error, and whether its interval holds the truth. The error is NaN without one."""
    value, lower, upper = result.figures.reindex([name]).loc[name, ["value", "lower", "upper"]]
    return value - truth, lower <= truth <= upper


def summary(outcomes):
    errors, holds = np.array(outcomes, float).T
    return {
        "cases": len(errors),
        "no figure": np.isnan(errors).sum(),
        "median": np.nanmedian(np.abs(errors)),
        "worst": np.nanmax(np.abs(errors)),
        "held_%": 100 * holds.mean(),
    }


def real():
    """every real picture and movie of an attached drop, and the cases of silent_errors.py"""
    rows = []
    for path in sorted((IMAGES / "attached").iterdir()):
        size = next((f"{um}um" for name, um in PIXELS_UM.items() if name in path.name), None)
        result = dt.analyze(path, pixel_size=size, density_difference="998kg/m^3")
        figures = result.figures.value.filter(regex="^(count|tension|(contact|.*ing)_angle_deg)")
        rows.append(
            {"input": path.name, "attached": result.table.attached.notna().mean(), **figures}
        )
    show(rows)
    cases = {
        name: case for name, (group, case) in silent_errors.CASES.items() if group == "attached"
    }
    show({"case": name, "holds": case()[0]} for name, case in cases.items())


def pendant():
    """synthetic: Bond number 0.1 to 0.45, 150 to 800 px wide; the tension's error in %"""
    rng, outcomes = np.random.default_rng(SEED), []
    for _ in range(100):
        width = np.exp(rng.uniform(np.log(150), np.log(800)))
        view = camera(rng, (int(2.1 * width), int(1.5 * width)))
        picture, length_px = goniometer.pendant(
            rng.uniform(0.1, 0.45), width, view, rng.uniform(0.2, 0.6)
        )
        result = dt.analyze(picture, pixel_size="10um", density_difference="1000kg/m^3")
        truth = 1e3 * 1000 * GRAVITY * (length_px * 1e-5) ** 2
        error, holds = against(truth, result, "tension_mn_per_m")
        outcomes.append((100 * error / truth, holds))
    show([summary(outcomes)])


def sessile():
    """synthetic: 15 to 170°, 150 to 380 px wide; the angle's error in degrees"""
    rng, outcomes = np.random.default_rng(SEED), defaultdict(list)
    for surface, shares in {"dull": (0, 0), "glossy": (0.3, 0.9), "perfect mirror": (1, 1)}.items():
        for _ in range(100):
            angle, width, bond = rng.uniform([15, 150, 0.05], [170, 380, 0.8])
            horizon = rng.choice([np.inf, rng.uniform(15, 80)])
            view = camera(rng, (480, 640))
            picture = goniometer.sessile(angle, width, view, bond, rng.uniform(*shares), horizon)
            result = dt.analyze(picture)
            name = f"{surface}, 80 to 100°" if shares[0] == 1 and 80 < angle < 100 else surface
            outcomes[name].append(against(angle, result, "contact_angle_deg"))
            if abs(outcomes[name][-1][0]) > 3:
                print(
                    f"{name}: {angle:.0f}° is off by {outcomes[name][-1][0]:.0f}. {result.verdict}"
                )
    show({"surface": name} | summary(found) for name, found in outcomes.items())


def deforming(course, rng):
    """A drifting drop of any look, size and axis, with this Taylor deformation in each frame."""
    radius, angle, noise = rng.uniform([20, 0, 1], [50, np.pi, 6])
    style, (y, x) = rng.choice(list(targets.LEVELS)), rng.uniform(-0.3, 0.3, 2)
    drops = [
        (100 + y * t, 120 + x * t, radius, (1 + d) / (1 - d), angle) for t, d in enumerate(course)
    ]
    clean = np.stack([targets.draw((200, 240), [drop], style, noise=0) for drop in drops])
    return dt.analyze((clean + rng.normal(0, noise, clean.shape)).clip(0, 255).astype(np.uint8))


def deformation():
    """synthetic: 90 frames of one drop; errors in %"""
    rng, time = np.random.default_rng(SEED), np.arange(90)
    outcomes = {"relaxation": [], "damping": [], "period": []}
    for _ in range(30):
        start, decay = rng.uniform([0.1, 5], [0.3, 25])
        error, holds = against(decay, deforming(start * np.exp(-time / decay), rng), "decay_frames")
        outcomes["relaxation"].append((100 * error / decay, holds))
        start, decay, period, phase = rng.uniform([0.08, 25, 8, 0], [0.2, 80, 25, 7])
        result = deforming(
            start * np.exp(-time / decay) * np.cos(2 * np.pi * time / period + phase), rng
        )
        for name, truth, figure in (("damping", decay, "decay"), ("period", period, "period")):
            error, holds = against(truth, result, f"{figure}_frames")
            outcomes[name].append((100 * error / truth, holds))
    show({"of": name} | summary(found) for name, found in outcomes.items())


def speed():
    """synthetic: frames/s on 600 frames of 640 × 480 px, and over that without find_attached"""
    rng, view, rows = np.random.default_rng(SEED), Camera(noise=0), []
    films = {
        "pendant": [
            goniometer.pendant(bond, 240, view)[0] for bond in np.linspace(0.25, 0.32, 100)
        ],
        "sessile": [goniometer.sessile(angle, 300, view) for angle in np.linspace(120, 100, 100)],
    }
    for name, pictures in films.items():
        movie = np.repeat(pictures, 6, axis=0)
        movie += rng.integers(0, 7, movie.shape, np.uint8)

        def timed(find_attached, movie=movie):
            settings = {"pixel_size": "10um", "density_difference": "998kg/m^3"}
            return seconds(
                lambda: dt.analyze(movie, find_attached=find_attached, **settings).summary, 3
            )

        with_fit, without = timed(True), timed(False)
        rows.append({"drop": name, "frames/s": len(movie) / with_fit, "ratio": without / with_fit})
    show(rows)


def elsewhere():
    """all other real pictures and movies: those in which a drop is attached, relaxes or swings"""
    paths = [path for path in sorted(IMAGES.glob("*/*")) if path.suffix.lower() in SUFFIXES]
    paths = [path for path in paths if path.parent.name != "attached" and "labels" not in path.name]
    rows = []
    for path in paths:
        result = dt.analyze(path)
        if "physics" in result.summary or result.sightings.attached.notna().any():
            counts = result.figures.value.filter(regex="^(drops_on|decay_f|period_f)")
            rows.append({"input": path.name, **counts})
    print(f"{len(rows)} of {len(paths)}")
    show(rows)


if __name__ == "__main__":
    run(real, pendant, sessile, deformation, speed, elsewhere)
