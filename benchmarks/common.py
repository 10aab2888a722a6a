"""What the benchmarks share. Real data is read from ../shared, or from DROPTRACK_SHARED."""

import os
import statistics
import sys
import time
from pathlib import Path

import pandas as pd

SHARED = Path(os.environ.get("DROPTRACK_SHARED", Path(__file__).resolve().parents[2] / "shared"))
IMAGES, MIXERS = SHARED / "images", SHARED / "mixers"


def seconds(function, repeats=1):
    """The median time of a call."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def show(rows):
    print(pd.DataFrame(rows).to_string(index=False, float_format="{:.4g}".format), flush=True)


def run(*parts):
    """Run the parts named on the command line, or all of them."""
    by_name = {part.__name__: part for part in parts}
    for name in sys.argv[1:] or by_name:
        print(f"\n## {name}: {by_name[name].__doc__}", flush=True)
        by_name[name]()
