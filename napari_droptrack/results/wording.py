"""A summary as people read it."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from napari_droptrack.support.units import best_known, shown

Row = tuple[str, str, str]  # figure, value, interval
FEW = 0.05  # of the droplets: fewer cores are accidents, and no double emulsion
_HEADINGS = ["Figure", "Value", "95% interval"]
_MAIN = {"d10": "d10_px", "CV": "cv", "d32": "d32_px"}
_SPREAD = {name: f"{name.lower()}_px" for name in ("d43", "Dv10", "Dv50", "Dv90")} | {
    "Span": "span"
}
_SIZES = _MAIN | _SPREAD
_FORM = {"Width": "width_px", "Spacing": "spacing_px", "Volume": "volume_px3"}
_FORM |= {"Deformation": "taylor"}
_FLOWS = {
    "Frequency": "frequency_per_frame",
    "Velocity": "velocity_px_per_frame",
    "Flow rate": "flow_rate_px3_per_frame",
}
_CORES = {
    "Core diameter": "core_diameter_px",
    "Shell thickness": "shell_thickness_px",
    "Core offset": "core_offset_px",
}
_OF_ONE = {
    "diameter": "diameter_px",
    "speed": "velocity_px_per_frame",
    "deformation": "taylor",
    "holds": "inner_count",
    "shell": "shell_thickness_px",
    "intensity": "mean_intensity",
    "signal": "signal",
    "confidence": "confidence",
}


def readable(summary: dict[str, Any]) -> pd.DataFrame:
    """The main figures for people: a row each, in the best units known."""
    sizes = summary["sizes"]
    flow = summary.get("flow", {})
    form = summary.get("form", {})
    rows = [("Droplets", f"{summary['count']}", "")]
    rows += [("Crossed the line", f"{flow['crossed']}", "")] if flow.get("crossed") else []
    main, others = _rows(sizes, _MAIN), _rows(sizes, _SPREAD)
    length = _rows(form, {"Length": "length_px", "  its CV": "length_cv"})
    rows += length + main if summary.get("slugs") else main
    rows += _rows(flow, _FLOWS) + length[: not summary.get("slugs")] + _rows(form, _FORM)
    rows += others + _edge_correction(summary)
    if summary["satellites"]:
        rows.append(("Satellites", f"{summary['satellites']}", ""))
        rows += _rows(summary["satellite_sizes"], {"  their d10": _SIZES["d10"]})
        if not summary["satellites_counted"]:
            with_them = {f"  {name} with them": _SIZES[name] for name in ("d10", "d32", "CV")}
            rows += _rows(summary["sizes_with_satellites"], with_them)
    if summary.get("contents", {}).get("lambda"):
        rows += contents(summary).to_numpy().tolist()
    rows += assay(summary).to_numpy().tolist()
    rows += [
        (name.title(), f"{summary[name]}", "")
        for name in ("debris", "breakups", "coalescences")
        if summary.get(name)
    ]
    return pd.DataFrame(rows, columns=_HEADINGS)


def contents(summary: dict[str, Any]) -> pd.DataFrame:
    """What the droplets hold, and their cores."""
    rows = []
    if held := summary.get("contents"):
        for name, share in held["shares"].items():
            value = f"{share:.1%} (Poisson {held['poisson_shares'][name]:.1%})"
            rows.append((f"Hold {name}", value, _between(held["shares_95"][name], ".1%")))
        rows.append(("Mean held, λ", f"{held['lambda']:.3g}", _between(held["lambda_95"], ".3g")))
    if (cores := summary.get("cores")) and cores["count"] > FEW * summary["count"]:
        rows += [("With one core", f"{cores['count']}", ""), *_rows(cores, _CORES)]
    return pd.DataFrame(rows, columns=_HEADINGS)


def assay(summary: dict[str, Any]) -> pd.DataFrame:
    rows = []
    if "positive" in (found := summary.get("assay", {})):
        rows.append(
            ("Positive", f"{found['positive']} of {found['positive'] + found['negative']}", "")
        )
        rows.append(("  above", f"{found['cut']:.4g} ({found['channel']})", ""))
        rows += _rows(found, {"Copies a drop, λ": "lambda", "Copies per µL": "copies_per_ul"})
    return pd.DataFrame(rows, columns=_HEADINGS)


def _between(ends: Iterable[float], layout: str) -> str:
    return " to ".join(format(end, layout) for end in ends)


def droplet(row: pd.Series) -> str:
    """One row of the table."""
    parts = [f"{row.kind.capitalize()} {row.droplet}" + " (not counted)" * (not row.counted)]
    parts += [f"track {row.track}"] if "track" in row else []
    for label, name in _OF_ONE.items():
        if value := quoted(row, name)[0]:
            parts.append(f"{label} {value if name != 'inner_count' else row.inner_count}")
    return ", ".join(parts) + "."


def running(summary: dict[str, Any]) -> pd.DataFrame:
    """The few figures that are watched while a camera runs."""
    rows = [(f"Last {summary['frames']} frames", _several(summary["count"], "droplet"), "")]
    rows += _rows(summary["sizes"], {name: _SIZES[name] for name in ("d10", "CV")})
    rows += _rows(
        summary.get("flow", {}), {name: _FLOWS[name] for name in ("Frequency", "Velocity")}
    )
    return pd.DataFrame(rows, columns=_HEADINGS)


def quoted(figures: Mapping[str, Any], name: str) -> tuple[str, str]:
    """A figure in its best unit, and its interval. Both are empty if it is not known."""
    key = best_known(name, figures)
    if (value := figures.get(key)) is None or not np.isfinite(value):
        return "", ""
    unit = shown(key, value)
    ends = figures.get("intervals_95", {}).get(key)
    return unit.text(value), "" if ends is None else unit.between(*np.array(ends, float))


def _rows(figures: dict[str, Any], wanted: dict[str, str]) -> list[Row]:
    rows = ((label, *quoted(figures, name)) for label, name in wanted.items())
    return [row for row in rows if row[1]]


def _edge_correction(summary: dict[str, Any]) -> list[Row]:
    corrected = summary["sizes"]
    plain = summary["sizes_without_edge_correction"]
    if not plain or corrected["d10_px"] == plain["d10_px"]:
        return []
    d10, d32 = (corrected[key] / plain[key] - 1 for key in ("d10_px", "d32_px"))
    return [("Edge correction", f"d10 {d10:+.1%}, d32 {d32:+.1%}", "")]


def per_still(summary: dict[str, Any]) -> pd.DataFrame:
    """The main figures of each picture of a folder."""
    stills = pd.DataFrame(summary["stills"])
    table = stills[["file", "count", "satellites"]].astype(str)
    table = table.set_axis(["File", "Droplets", "Satellites"], axis=1)
    for label in ("d10", "d32", "CV"):
        if (key := best_known(_SIZES[label], stills)) in stills:
            unit = shown(key, stills[key].median())
            table[unit.label(label)] = stills[key].astype(float).map(unit.digits)
    return table


def as_text(summary: dict[str, Any]) -> str:
    lines = []
    for name, value, interval in readable(summary).to_numpy():
        lines.append(
            f"{name:<17}{value:<24}(95%: {interval})" if interval else f"{name:<17}{value}"
        )
    if "stills" in summary:
        lines.append(per_still(summary).to_string(index=False))
    return "\n".join(lines)


def answer(summary: dict[str, Any]) -> str:
    """Count, size, CV and rate. Slugs are known by their length."""
    if summary.get("slugs"):
        figures, size, cv, word = summary["form"], "length_px", "length_cv", "{} long"
    else:
        figures, size, cv, word = summary["sizes"], "d10_px", "cv", "{} across"
    rate = quoted(summary.get("flow", {}), "frequency_per_frame")[0]
    parts = {word: quoted(figures, size)[0], "CV {}": quoted(figures, cv)[0], "{}": rate}
    count = _several(summary["count"], "slug" if summary.get("slugs") else "droplet")
    return ", ".join([count, *(own.format(value) for own, value in parts.items() if value)])


def headline(summary: dict[str, Any]) -> str:
    return " ".join(remarks(summary))


def remarks(summary: dict[str, Any]) -> list[str]:
    """What was counted and what was not, and the notes."""
    count = _several(summary["count"], "droplet")
    if summary["frames"] > 1:
        frames = summary["counted_frames"]
        count += f" in {frames} {'pictures' if 'stills' in summary else 'frames'}"
    satellites = 0 if summary["satellites_counted"] else summary["satellites"]
    left_out = [
        (satellites, _several(satellites, "satellite")),
        (summary["cut_by_edge"], f"{summary['cut_by_edge']} cut by the edge"),
        (summary["inside_others"], f"{summary['inside_others']} inside others"),
        (summary["debris"], f"{_several(summary['debris'], 'piece')} of debris"),
    ]
    if others := [words for number, words in left_out if number]:
        count += f". Not counted: {', '.join(others)}"
    return [f"{part[0].upper()}{part[1:]}." for part in [count, *summary["notes"]]]


def _several(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
