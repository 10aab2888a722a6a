"""Find the droplets that may have left the view and come back, as when the flow reverses.

`sightings` has a row per droplet and frame, in order of time, and `tracks` a row per droplet.
"""

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from napari_droptrack.outlines.geometry import to_complex, to_points
from napari_droptrack.tracking.courses import MAX_GROWTH

MAX_COSINE_OF_RETURN = -0.7  # between the way that one track leaves and the way that another comes


def count_returns(sightings: pd.DataFrame, tracks: pd.DataFrame) -> int:
    """How many tracks start where an earlier one of their size ended, and head back along it.

    Each end explains one start at most, and the last droplet to leave is the first to return.
    """
    path = sightings.loc[sightings.track.isin(tracks.track), ["track", "clock", "y_px", "x_px"]]
    path = path.assign(diameter=path.track.map(tracks.set_index("track").diameter_px))
    starts, ends = _tips(path), _tips(path[::-1])
    if starts.empty or ends.empty:
        return 0
    # In a flow that keeps its direction, tracks start far from any end.
    ends_at, starts_at = ends.place.to_numpy(), starts.place.to_numpy()
    nearest, _ = KDTree(to_points(ends_at)).query(to_points(starts_at))
    is_free = np.ones(len(ends), bool)
    left, inward, size = (ends[name].to_numpy() for name in ("clock", "inward", "diameter"))
    for start in starts[nearest < starts.reach].itertuples():
        fits = is_free & (left < start.clock) & (np.abs(ends_at - start.place) < start.reach)
        fits &= (-inward / start.inward).real < MAX_COSINE_OF_RETURN
        fits &= np.abs(np.log(size / start.diameter)) < MAX_GROWTH
        if fits.any():
            is_free[np.where(fits, left, -np.inf).argmax()] = False
    return int((~is_free).sum())


def _tips(path: pd.DataFrame) -> pd.DataFrame:
    """The first row of each track that moves over a radius from there, in order of those rows.

    It has its `place` as x + iy, the unit vector `inward` along the track, and the `reach` within
    which another droplet on that course would be first seen.
    """
    places = pd.Series(to_complex(path[["y_px", "x_px"]].to_numpy()), path.index)
    tips = path.assign(place=places).drop_duplicates("track").set_index("track")
    moved = places - tips.place[path.track].to_numpy()
    away = path.assign(moved=moved)[moved.abs() > path.diameter / 2].drop_duplicates("track")
    tips = tips.join(away.set_index("track").moved, how="inner")
    return tips.assign(inward=np.sign(tips.moved), reach=tips.diameter / 2 + tips.moved.abs())
