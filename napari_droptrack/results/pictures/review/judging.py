"""Give the verdict on a picture's figures, from its doubts, its faults and an empty count."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from napari_droptrack.kinds.decision import DEBRIS
from napari_droptrack.measures.population import size_statistics
from napari_droptrack.results.edits import Edits, Review, deleted
from napari_droptrack.results.pictures import physics_notes
from napari_droptrack.results.pictures.census import PictureCensus, with_edge_weights
from napari_droptrack.results.pictures.movies.directions import Direction, guessed
from napari_droptrack.results.pictures.review import assays
from napari_droptrack.results.pictures.review.doubt import Doubt
from napari_droptrack.results.pictures.review.questions import MIN_RISK_TO_ASK, leverage
from napari_droptrack.results.pictures.settings import AnalysisSettings
from napari_droptrack.results.verdict import CHECK, LEVELS, RELIABLE, UNRELIABLE, Verdict
from napari_droptrack.segmentation.confidence import DEFAULT_MIN_CONFIDENCE
from napari_droptrack.support.units import several

# Limits on the mistakes that are expected, as a share of the count or of d32. The first is about
# an F1 of 0.97, and the second one of 0.85.
MAX_MISTAKES_IF_RELIABLE = 0.06
MAX_MISTAKES_IF_USABLE = 0.3
MIN_RISK_OF_REAL_DOUBT = 0.15
MAX_SHARE_MAYBE_LOST = 0.03  # of a movie's pictures, and so of its rates
MAX_SPECK_PX = 5.0
MAX_SHARE_OF_SPECKS = 0.3

_REVIEW = "answer a few questions in Review: each answer also settles the outlines like it"
_BEYOND_ANSWERS = "more answers would not help, so quote the intervals or teach the segmenter"


def judge(
    census: PictureCensus,
    doubt: Doubt,
    directions: Mapping[int, Direction],
    settings: AnalysisSettings,
    edits: Edits,
    answers_would_help: bool,
) -> Verdict:
    """The gravest of the verdicts that apply."""
    drops = census.objects[census.objects.counted]
    if drops.empty:
        return _why_none(census, doubt, edits)
    verdicts = [
        *_on_flow(census, len(drops), directions),
        _on_outlines(drops, doubt, answers_would_help)
        if settings.method == "network"
        else _on_given_outlines(census, settings),
        *_on_missed(census, doubt),
        *_on_satellites(drops, doubt),
        *_on_broken_tracks(drops, doubt),
        *physics_notes.verdicts(census, settings),
        *assays.verdicts(census),
    ]
    for caution in census.findings.source.cautions:
        verdicts.append(Verdict(CHECK, caution, "compare the outlines with the picture"))
    return max(verdicts, key=lambda verdict: LEVELS.index(verdict.level))


def per_still(census: PictureCensus, doubt: Doubt) -> list[str]:
    """The level of each still of a folder, from its doubtful outlines alone."""
    drops = dict(list(census.objects[census.objects.counted].groupby("frame")))
    doubtful = dict(list(doubt.objects.groupby("frame")))
    levels = []
    for frame in range(census.findings.source.frames):
        objects = doubtful.get(frame, doubt.objects[:0])
        if frame in drops:
            levels.append(_level(_mistakes(objects, drops[frame])))
        else:
            levels.append(_level_of_none(objects))
    return levels


def _mistakes(doubtful: pd.DataFrame, drops: pd.DataFrame) -> float:
    """The share by which mistakes are expected to move the figures.

    One real doubt about a giant drop matters more than its mean effect says, so the root mean
    square of such doubts counts if that is more.
    """
    risk, shares = doubtful.risk.to_numpy(), leverage(doubtful, drops)
    is_real = risk >= MIN_RISK_OF_REAL_DOUBT
    return max(risk @ shares, np.sqrt((risk * is_real) @ shares**2))


def _level(mistakes: float) -> str:
    if mistakes <= MAX_MISTAKES_IF_RELIABLE:
        return RELIABLE
    return CHECK if mistakes <= MAX_MISTAKES_IF_USABLE else UNRELIABLE


def _level_of_none(doubtful: pd.DataFrame) -> str:
    """A count of 0 is never reliable, since the networks may be blind to these droplets."""
    return UNRELIABLE if doubtful.risk.sum() > MAX_MISTAKES_IF_USABLE else CHECK


def _on_outlines(drops: pd.DataFrame, doubt: Doubt, answers_would_help: bool) -> Verdict:
    objects = doubt.objects
    level = _level(_mistakes(objects, drops))
    if level == RELIABLE:
        return Verdict(level, "no doubtful outline could change the figures by much")
    doubtful = objects[objects.risk >= min(MIN_RISK_OF_REAL_DOUBT, objects.risk.max() / 2)]
    counted = int(doubtful.counted.sum())
    uncounted = len(doubtful) - counted
    clauses = []
    if counted:
        subject = f"{counted} of the {len(drops)} counted" if len(drops) > 1 else "the one counted"
        clauses.append(f"{subject} may not be real")
    if uncounted:
        clauses.append(f"{several(uncounted, 'uncounted outline')} may be real")
    advice = _REVIEW if answers_would_help else _BEYOND_ANSWERS
    return Verdict(level, ", and ".join(clauses), advice)


def _on_given_outlines(census: PictureCensus, settings: AnalysisSettings) -> Verdict:
    """Labels and thresholds have no confidence, but specks show that a threshold does not suit."""
    if settings.method == "labels":
        return Verdict(RELIABLE, "the outlines are those of the labels, which are taken as right")
    are_specks = census.sightings.diameter_px < MAX_SPECK_PX
    if are_specks.mean() <= MAX_SHARE_OF_SPECKS:
        return Verdict(RELIABLE, "one level outlines them all, and leaves few specks")
    reason = f"the threshold does not suit it: {are_specks.mean():.0%} of the outlines are specks"
    return Verdict(UNRELIABLE, reason, "for a photograph, use the network method")


def _on_missed(census: PictureCensus, doubt: Doubt) -> Iterator[Verdict]:
    count = census.objects.counted.sum()
    if doubt.recovered > MAX_MISTAKES_IF_USABLE * count:
        yield Verdict(
            CHECK,
            f"{doubt.recovered} of {count} would have been missed without your answers, so others "
            "may have no outline at all",
            "add any by a click, and mark the picture as right",
        )


def _on_satellites(drops: pd.DataFrame, doubt: Doubt) -> Iterator[Verdict]:
    small = doubt.objects[doubt.objects.is_ambiguous]
    large = drops[~drops.maybe_satellite]
    if len(small) <= MAX_MISTAKES_IF_RELIABLE * len(drops) or large.empty:
        return
    with_them = _count_and_cv(pd.concat([large, small]))
    yield Verdict(
        CHECK,
        f"{several(len(small), 'small drop')} may be satellites or part of the emulsion, which "
        f"gives {_count_and_cv(large)} without them and {with_them} with them",
        "to settle it, set count_satellites, or a min_diameter that leaves them out",
    )


def _count_and_cv(drops: pd.DataFrame) -> str:
    drops = with_edge_weights(drops)
    cv = size_statistics(drops.diameter_px.to_numpy(float), drops.weight.to_numpy())["cv"]
    return f"a count of {len(drops)}" + (f" (CV {cv:.1%})" if len(drops) > 1 else "")


def _on_broken_tracks(drops: pd.DataFrame, doubt: Doubt) -> Iterator[Verdict]:
    pieces = doubt.objects.is_piece.sum()
    level = _level(pieces / len(drops))
    if level != RELIABLE:
        yield Verdict(
            level,
            f"{pieces} of the {len(drops)} tracks may be pieces of others, since they "
            "come and go without crossing the counting line",
            "join them, or set a region in which the droplets are clear",
        )


def _on_flow(
    census: PictureCensus, count: int, directions: Mapping[int, Direction]
) -> Iterator[Verdict]:
    """What the pictures leave open about the flow, however clear the outlines are."""
    guesses = {number: way for number, way in guessed(directions).items() if way.vanishes_in_view}
    if guesses:
        way = next(iter(guesses.values()))
        if len(directions) == 1:
            subject, answer = "the flow", f"set flow_direction to {way.name} or {way.opposite}"
        else:
            subject, answer = f"stream {min(guesses)}", "if it does not, list it in turned_streams"
        yield Verdict(
            CHECK,
            f"it is a guess that {subject} runs from {way.words}, where droplets seem to vanish",
            f"the count and the rates depend on it, so {answer}",
        )
    if census.tracking and census.tracking.returns > MAX_MISTAKES_IF_RELIABLE * count:
        yield Verdict(
            CHECK,
            f"the flow reverses, so {census.tracking.returns} of the {count} may be droplets that "
            "left the view and came back",
            "set first_frame and last_frame to a time in which it runs one way",
        )
    source = census.findings.source
    if directions and source.maybe_lost_pictures > MAX_SHARE_MAYBE_LOST * len(source.first_frames):
        yield Verdict(
            CHECK,
            "the droplets often jump, so the rates are too high if frames were lost there",
            "quote their intervals, or use the camera's own file, which has time stamps",
        )


def _why_none(census: PictureCensus, doubt: Doubt, edits: Edits) -> Verdict:
    objects = census.objects
    candidates = int((doubt.objects.risk >= MIN_RISK_TO_ASK).sum())
    cut = int((objects.border & (objects.kind != DEBRIS)).sum())
    reviews = (edit for edit in edits if isinstance(edit, Review))
    reviewed_frames = {review.frame for review in reviews if review.region is None}
    if len(reviewed_frames) == census.findings.source.frames:
        return Verdict(RELIABLE, "no whole droplet was found, and you marked that as right")
    add = "if there are droplets, add some by a click and teach the segmenter"
    if cut and cut >= doubt.objects.risk.sum():
        reason = f"no whole droplet was found, only {cut} that the edge cuts"
        return Verdict(CHECK, reason, "take a picture that shows whole droplets")
    if candidates:
        reason = f"no droplet was found, only {several(candidates, 'doubtful outline')}"
        return Verdict(_level_of_none(doubt.objects), reason, _REVIEW)
    if len(objects):
        return Verdict(CHECK, "all that was found is debris", "give any droplet among it its kind")
    found = census.findings.table
    is_left = ~found.droplet.isin(deleted(edits))
    if len(found) and not is_left.any():
        return Verdict(CHECK, "every outline has been deleted", add)
    if (found.confidence[is_left] >= DEFAULT_MIN_CONFIDENCE).any():
        return Verdict(CHECK, "no droplet was found that passes the filters", "loosen them")
    return Verdict(CHECK, "no droplet was found", add)
