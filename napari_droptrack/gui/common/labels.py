"""What the widgets call each setting, in place of its name in programs."""

import re

_LABELS = {
    "pixel_size": "Pixel size",
    "fps": "Frames/s",
    "fps_counts": "What the rate counts",
    "method": "Outline by",
    "reuse_outlines": "Start from the last frame's",
    "contents_model": "Counter of contents",
    "threshold": "Value at the edge",
    "droplets": "Droplets are",
    "folder_as": "Read a folder as",
    "axes": "Order of the axes",
    "series": "Position or series",
    "plane": "Z plane",
    "min_diameter": "Smallest diameter",
    "max_diameter": "Largest diameter",
    "min_diameter_px": "Smallest diameter (px)",
    "max_diameter_px": "Largest diameter (px)",
    "min_confidence": "Least confidence",
    "count_satellites": "Count satellites too",
    "first_frame": "First frame",
    "last_frame": "Last frame",
    "assay_channel": "Channel of the assay",
    "positive_cut": "Cut for positives",
    "shape_model": "Shape model",
    "track": "Track droplets",
    "flow_direction": "Direction of the flow",
    "turned_streams": "Streams to turn round",
    "counting_line": "Counting line",
    "channel_depth": "Channel depth",
    "channel_width": "Channel width",
    "find_attached": "Find pendant and sessile drops",
    "needle_width": "Needle width",
    "density_difference": "Density difference",
    "drop_density": "Density of the drop",
    "outer_density": "Density around it",
    "drop_viscosity": "Viscosity of the drop",
    "outer_viscosity": "Viscosity around it",
    "tension": "Interfacial tension",
    "holds": "The values are",
    "phase": "Drops are the phase that is",
    "spacing": "Size of a cell",
    "time_step": "Time between fields",
    "periodic": "Periodic along",
    "leave_out": "Leave out",
    "axis": "Axis of symmetry",
    "symmetry": "Mirror planes",
    "observed": "Steps observed",
    "block": "Steps predicted at once",
    "ignore": "Columns to ignore",
    "bins": "Bins",
    "bin_edges": "Edges of the bins",
    "bin_unit": "Unit of V_cap's length",
    "trim_bins": "Drop empty outer bins",
    "hidden_size": "Hidden units",
    "stride": "Steps between windows",
    "penalty": "Penalty on negatives",
    "l1": "Lasso (L1)",
    "l2": "Ridge (L2)",
    "teaching": "Teacher forcing",
    "teacher_ratio": "Share that is forced",
    "dynamic_teaching": "Lower that share",
}
# Only a name with an underscore is surely no plain word. One within a path is a file's.
_PROGRAM_NAME = re.compile(
    rf"(?<![\w/\\.-])({'|'.join(name for name in _LABELS if '_' in name)})(?![\w/\\-]|\.\w)"
)


def label_of(setting: str) -> str:
    return _LABELS.get(setting, setting.replace("_", " ").capitalize())


def with_labels(message: str) -> str:
    """Put each setting's label in place of its name, in a message that a command prints too."""
    return _PROGRAM_NAME.sub(lambda name: f"“{_LABELS[name[0]]}”", message)
