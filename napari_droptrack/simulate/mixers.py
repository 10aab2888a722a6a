"""A Monte Carlo population balance of breakage and coalescence, followed drop by drop.

A drop of diameter d breaks at the Coulaloglou-Tavlarides rate ∝ ε^(1/3) d^(-2/3)
exp(-(d_c/d)^(5/3)), with Hinze's critical diameter d_c ∝ σ^(3/5) ε^(-2/5). Surfactant lowers σ and
hinders coalescence. The dissipation ε rises to a plateau in a stirred tank, and pulses with each
element of a static mixer. The result's column "IA" is the interfacial area in m².
"""

import numpy as np
import pandas as pd

from napari_droptrack.forecast.data.cases import Case

TIME_STEP_S = 0.01
INITIAL_DIAMETER_M = 2e-3


def simulate_mixer(
    kind: str, speed: float, surfactant: float, steps: int = 80, seed: int = 0, drops: int = 6
) -> Case:
    """Simulate one run of a "stirred" tank or a "static" mixer.

    `speed` is relative to a typical speed, and `surfactant` is a coverage from 0 to 1.
    """
    rng = np.random.default_rng(seed)
    volumes = rng.uniform(0.9, 1.1, drops)  # In units of an initial drop's volume.
    history = []
    for step in range(steps):
        history.append(volumes * np.pi / 6 * INITIAL_DIAMETER_M**3)
        pulses = np.sin(np.pi * step / 16) ** 2 * min(step / 30, 1)
        envelope = 1 - np.exp(-step / 25) if kind == "stirred" else 1.5 * pulses
        dissipation = speed**3 * envelope + 1e-3
        tension = 1 - 0.6 * surfactant
        critical_diameter = 0.75 * tension**0.6 * dissipation**-0.4
        diameters = np.cbrt(volumes)
        efficiency = np.exp(-((critical_diameter / diameters) ** (5 / 3)))
        rate = 0.2 * np.cbrt(dissipation / diameters**2) * efficiency
        breaks = rng.random(len(volumes)) < rate
        shares = rng.beta(1.5, 1.5, breaks.sum()).clip(0.002, 0.998)
        pieces = [volumes[~breaks], volumes[breaks] * shares, volumes[breaks] * (1 - shares)]
        volumes = rng.permutation(np.concatenate(pieces))
        # The volumes are shuffled, so the first ones make random pairs.
        expected_coalescences = 6e-4 * (1 - 0.8 * surfactant) * len(volumes) ** 2 / drops
        pairs = min(rng.poisson(expected_coalescences), len(volumes) // 2)
        volumes = np.append(volumes[:pairs] + volumes[pairs : 2 * pairs], volumes[2 * pairs :])
    sphere_area_factor = (36 * np.pi) ** (1 / 3)
    area = [sphere_area_factor * (volumes ** (2 / 3)).sum() for volumes in history]
    table = pd.DataFrame({"IA": area}, TIME_STEP_S * np.arange(steps))
    conditions = {"speed": speed, "surfactant": surfactant}
    return Case(f"synthetic_{kind}_{seed}", table, history, conditions, "m", {"time": "s"})


def simulate_campaign(
    kind: str, cases: int, steps: int = 80, seed: int = 0, drops: int = 6
) -> list[Case]:
    """Simulate several runs at random speeds and surfactant coverages."""
    rng = np.random.default_rng(seed)
    conditions = rng.uniform([0.85, 0], [1.2, 0.8], (cases, 2)).round(2).tolist()
    return [
        simulate_mixer(kind, speed, surfactant, steps, seed + index, drops)
        for index, (speed, surfactant) in enumerate(conditions)
    ]
