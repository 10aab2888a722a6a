"""What a user should look at: outlines like a false one, and doubtful droplets and links."""

import numpy as np
import pandas as pd

from napari_droptrack.kinds.decision import DROPLET
from napari_droptrack.measures.brightness import CONTRASTS
from napari_droptrack.results.edits import Edits, touched
from napari_droptrack.results.pictures.census import Census
from napari_droptrack.results.pictures.source import Source
from napari_droptrack.results.pictures.tabulate import UNFAMILIAR
from napari_droptrack.tracking.events import PARTIES

# By how much two specks of one kind differ in each trait.
_LEEWAY = {"size": 0.3, "taylor": 0.15, "confidence": 0.25} | dict.fromkeys(CONTRASTS, 0.15)
ALIKE = 2.0  # in those steps, over all the traits
UNSURE = 0.75  # confidence
LEAP = 0.2  # of the diameter, by which it changes from one picture to the next
SWERVE = 0.5  # of the diameter, by which a droplet leaves the course of its last step


def resembling(sightings: pd.DataFrame, example: pd.Series) -> pd.DataFrame:
    """The outlines that are like the example, and more like it than like the main droplets.

    A track is judged as a whole. What the user drew or gave a kind is spared.
    """
    traits = _traits(sightings)
    if "track" in sightings:
        traits = traits.groupby(sightings.track).transform("median")
    own = _traits(example.to_frame().T).iloc[0]
    apart = np.linalg.norm(traits - own, axis=1)
    main = traits[sightings.counted]
    alike = (apart < ALIKE) & ~sightings.added & sightings.chosen_kind.isna()
    if len(main):
        volumes = sightings.diameter_px[sightings.counted] ** 3
        typical = np.quantile(main, 0.5, axis=0, weights=volumes, method="inverted_cdf")
        from_main = np.linalg.norm(traits - typical, axis=1)
        alike &= from_main > np.maximum(apart, ALIKE / 2)
        alike &= np.linalg.norm(own - typical) > ALIKE
    return sightings[alike]


def _traits(outlines: pd.DataFrame) -> pd.DataFrame:
    traits = outlines.assign(size=np.log(outlines.diameter_px.astype(float)))
    return traits.reindex(columns=list(_LEEWAY)).astype(float).fillna(0) / pd.Series(_LEEWAY)


def doubts(census: Census, edits: Edits, source: Source) -> pd.DataFrame:
    """`droplet`, `frame` and `reason`, the gravest first, of what is not yet corrected."""
    sightings = census.sightings
    whole = sightings[~sightings.border & (sightings.kind == DROPLET) & ~sightings.added]
    droplet = whole.get("track", whole.droplet)
    typical = whole[["confidence", "shape_error"]].groupby(droplet).transform("median")
    worst = whole.index.isin(whole.confidence.groupby(droplet).idxmin())
    gravity = {
        "The segmenter is unsure of it": ((1 - typical.confidence) / (1 - UNSURE)).where(worst),
        "Its shape is odd": (typical.shape_error / (2 * UNFAMILIAR)).where(worst),
    }
    if census.tracking is not None:
        gravity |= _of_links(sightings, census.tracking.events, whole, source)
    table = pd.DataFrame(gravity).fillna(0)[~whole.droplet.isin(touched(edits))]
    table = table[table.max(axis=1) > 1]
    table = table.loc[table.max(axis=1).sort_values(ascending=False, kind="stable").index]
    found = whole.loc[table.index, ["droplet", "frame"]]
    return found.assign(reason=table.columns[table.to_numpy().argmax(axis=1)]).reset_index(
        drop=True
    )


def _of_links(
    every: pd.DataFrame, events: pd.DataFrame, whole: pd.DataFrame, source: Source
) -> dict[str, pd.Series]:
    path = whole[whole.counted].drop_duplicates(["track", "exposure"])
    steps = path.groupby("track")[["y_px", "x_px", "clock", "diameter_px"]].diff()
    # A camera that drops frames changes every step's length, so only the direction tells.
    after = steps[["y_px", "x_px"]]
    before = after.groupby(path.track).shift()
    length = np.hypot(before.y_px, before.x_px)
    aside = (after.y_px * before.x_px - after.x_px * before.y_px).abs()
    back = -(after * before).sum(axis=1).clip(upper=0)
    swerve = np.hypot(aside, back) / np.maximum(length, 1) / path.diameter_px

    # A track should end at the picture's edge, at an event or with the movie.
    plain = every.counted & ~every.track.isin(events[PARTIES].to_numpy().ravel())
    plain &= every.groupby("track").frame.transform("size") > 1
    places = every[["y_px", "x_px"]]
    moves = places.groupby(every.track).diff().abs()[every.groupby("track").exposure.diff() > 0]
    stride = moves.reindex(every.index).groupby(every.track).transform("median").fillna(0)
    room = np.minimum(places, list(source.shape) - places) - 1.5 * stride
    clear = room.min(axis=1) > every.width_px / 2 - 1
    starts = ~every.track.duplicated() & (every.exposure > every.exposure.min())
    ends = ~every.track.duplicated(keep="last") & (every.frame < every.frame.max())
    return {
        "Its size leaps, so its track may have changed droplets": (
            steps.diameter_px.abs() / path.diameter_px / LEAP
        ),
        "It swerves, so its track may have changed droplets": swerve / SWERVE,
        "Its track starts in mid-picture": 2.0 * (plain & clear & starts)[whole.index],
        "Its track ends in mid-picture": 2.0 * (plain & clear & ends)[whole.index],
    }
