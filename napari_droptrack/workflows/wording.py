"""A summary as people read it."""

from typing import Any

import numpy as np
import pandas as pd

_SIZES = {"d10": "d10", "d32": "d32", "d43": "d43", "Dv10": "dv10", "Dv50": "dv50", "Dv90": "dv90"}
_FLOWS = {
    "Frequency": {"frequency_hz": "Hz", "frequency_per_frame": "per frame"},
    "Velocity": {"velocity_um_per_s": "µm/s", "velocity_px_per_frame": "px/frame"},
    "Flow rate": {"flow_rate_um3_per_s": "µm³/s", "flow_rate_px3_per_frame": "px³/frame"},
}


def readable(summary: dict[str, Any]) -> pd.DataFrame:
    """The main figures for people: a row each, in the best units known."""
    sizes, flow = summary["sizes"], summary.get("flow", {})
    wanted = {label: {f"{key}_um": "µm", f"{key}_px": "px"} for label, key in _SIZES.items()}
    wanted |= {"CV": {"cv": ""}, "Span": {"span": ""}} | _FLOWS
    rows = [("Droplets", f"{summary['count']}", "")]
    rows += [("Crossed the line", f"{flow['crossed']}", "")] if flow.get("crossed") else []
    for label, units in wanted.items():
        group = flow if label in _FLOWS else sizes
        if (
            key := next((key for key in units if np.isfinite(group.get(key, np.nan))), None)
        ) is not None:
            interval = " to ".join(f"{end:.4g}" for end in group["intervals_95"].get(key, ()))
            rows.append((label, f"{group[key]:.4g} {units[key]}".strip(), interval))
    rows += [
        (name.title(), f"{summary[name]}", "")
        for name in ("breakups", "coalescences")
        if summary.get(name)
    ]
    return pd.DataFrame(rows, columns=["Figure", "Value", "95% interval"])


def as_text(summary: dict[str, Any]) -> str:
    lines = []
    for name, value, interval in readable(summary).to_numpy():
        lines.append(
            f"{name:<17}{value:<24}(95%: {interval})" if interval else f"{name:<17}{value}"
        )
    return "\n".join(lines)


def headline(summary: dict[str, Any]) -> str:
    count = f"{summary['count']} droplet{'' if summary['count'] == 1 else 's'}"
    if summary["frames"] > 1:
        count += f" in {summary['frames']} frames"
    left_out = {"cut_by_edge": "cut by the edge", "inside_others": "inside others"}
    if others := [f"{summary[key]} {why}" for key, why in left_out.items() if summary[key]]:
        count += f", besides {' and '.join(others)}"
    return " ".join(f"{part[0].upper()}{part[1:]}." for part in [count, *summary["notes"]])
