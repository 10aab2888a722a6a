"""What the stop rule saves, and how often it is wrong: python benchmarks/stopping.py [PART ...]

All the campaigns are synthetic. Each part is a function, whose docstring is its table's heading.
"""

import sys

import numpy as np
import pandas as pd
from common import SHARED, run, show
from scipy.signal import lfilter

import napari_droptrack as dt

sys.path.insert(0, str(SHARED / "tools"))
import population_balance
import score_stopping

STEPS = 40


def balances():
    """population balances, asked at every third step, from two sets of seeds"""
    for first_seed in (0, 4):
        show(score_stopping.scores(first_seed).reset_index())


def walks(rng, quantities):
    """Random walks that are unrelated to each other."""
    return 100 * np.exp(rng.normal(0, 0.012, (STEPS, quantities)).cumsum(axis=0))


def rare_jump(rng):
    """A steady value. In one run of five it jumps by 13%, at some step in the middle."""
    jump = 0.13 * (rng.random() < 0.2) * (np.arange(STEPS) > rng.uniform(12, 28))
    return (rng.uniform(80, 120) * (1 + jump + rng.normal(0, 0.005, STEPS)))[:, None]


def tank(rng):
    """A value that rises to a plateau, and fluctuates about it by 15% for ever."""
    fluctuation = lfilter([0.13], [1, -0.5], rng.normal(size=3 * STEPS))
    rise = 1 - np.exp(-np.arange(1, 3 * STEPS + 1) / 6)
    return (rng.uniform(70, 130) * rise * (1 + fluctuation))[:, None]


def drawn(make):
    def draw(count, seed):
        rng = np.random.default_rng(seed)
        return [pd.DataFrame(make(rng)).add_prefix("q") for _ in range(count)]

    return draw


def ask_at_every_step(model, tables, **rule):
    """Yield the share that each run saves, and whether its stop is wrong."""
    running = [dt.Case("new", table) for table in tables]
    for observed in range(2, len(tables[0])):
        for case in list(running):
            outlook = model.outlook(model.forecast(case, observed), **rule)
            if outlook.may_stop:
                running.remove(case)
                ends = case.table.iloc[outlook.window.start :].mean().to_numpy()
                is_off = np.abs(ends / outlook.ends.values - 1) > outlook.tolerances
                yield 1 - observed / len(case), is_off.any()
    yield from [(0, False)] * len(running)


def every_step():
    """asked at every step: eight draws of 10 finished and 20 new runs"""
    kinds = {
        "one walk": (drawn(lambda rng: walks(rng, 1)), {}),
        "eight walks": (drawn(lambda rng: walks(rng, 8)), {}),
        "rare jump": (drawn(rare_jump), {}),
        "tank, last value": (drawn(tank), {}),
        "tank, settled mean": (drawn(tank), {"average": "settled"}),
        "breakup, d32 within 3%": (
            lambda count, seed: population_balance.campaign("breakup", count, seed),
            {"tolerance": "d32=3%"},
        ),
    }
    for kind, (draw, rule) in kinds.items():
        stops, foretold = [], []
        for seed in range(8):
            tables = draw(30, seed)
            model = dt.train_forecaster([dt.Case(f"{n}", tables[n]) for n in range(10)])
            stops += ask_at_every_step(model, tables[10:], **rule)
            foretold.append(model.stopping(**rule).summary)
        saved, wrong = np.mean(stops, axis=0)
        means = pd.DataFrame(foretold)[["saved", "wrong"]].mean().add_prefix("foretold_")
        show([{"kind": kind, "saved": saved, "wrong": wrong, **means}])


if __name__ == "__main__":
    run(balances, every_step)
