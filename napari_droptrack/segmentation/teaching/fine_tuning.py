"""Teach the segmenter a lab's own pictures, and judge the lesson on outlines that it never saw."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from scipy import sparse
from scipy.special import expit, logit

from napari_droptrack.outlines import ellipses, geometry
from napari_droptrack.segmentation.networks.architecture import Segmenter
from napari_droptrack.segmentation.networks.finding import everywhere
from napari_droptrack.segmentation.networks.searching import search
from napari_droptrack.segmentation.stills import pipeline
from napari_droptrack.segmentation.stills.model_choice import look_of
from napari_droptrack.segmentation.stills.refinement import refine
from napari_droptrack.segmentation.teaching import labelled as curriculum
from napari_droptrack.segmentation.teaching.labelled import Lesson
from napari_droptrack.segmentation.teaching.training import train
from napari_droptrack.simulate.scenes import render_scene
from napari_droptrack.support.devices import on_device
from napari_droptrack.support.errors import InputError
from napari_droptrack.support.progress import Progress, Work

FEWEST = 5  # outlines
STEPS = (250, 700)  # the least, and the most: there is one more for each outline
RATE = 1e-3
SCENES = 240
RENDERED = 48  # scenes of other kinds, for pictures that hold both
MOST_JUDGED = 8  # pictures
SHIFTS = np.arange(-2, 1.1, 0.25)  # of both networks' logits
MATCH = 0.5  # mismatch of discs, at which they overlap by about a half
GAIN = 0.02  # in F1, below which a change is not worth its risk
LOOSE = 0.15  # a mismatch that is worth a lesson even where all drops are found
SURE = 0.85  # confidence
SPARSE = 0.3  # sure drops without an outline, for each that has one
USELESS = 0.4  # F1


class Score(NamedTuple):
    hits: int = 0
    errors: int = 0  # drops that were missed, and false ones
    mismatch: float = 0  # summed over the hits

    @classmethod
    def total(cls, scores: Sequence["Score"]) -> "Score":
        return cls(*map(sum, zip(*scores, strict=True)))

    @property
    def f1(self) -> float:
        return 2 * self.hits / (2 * self.hits + self.errors) if self.errors else 1.0

    @property
    def misfit(self) -> float:
        return self.mismatch / max(self.hits, 1)


@dataclass(frozen=True)
class Report:
    outlines: int
    held_out: int
    f1_before: float
    f1_after: float
    adopted: bool

    def __str__(self) -> str:
        scores = (
            f"On {self.held_out} held-out outlines of {self.outlines}, F1 went from "
            f"{self.f1_before:.3f} to {self.f1_after:.3f}."
        )
        if self.adopted:
            return f"{scores} The lesson is adopted."
        did = "did harm" if self.f1_after < self.f1_before else "gained too little"
        return f"{scores} The lesson {did}, so the segmenter stays as it was."


def teaching(start: Segmenter, lessons: Sequence[Lesson], seed: int = 0) -> Work[Segmenter]:
    """A copy of `start`, taught if that helps. Its `report` says whether it did."""
    count = sum(len(lesson.outlines) for lesson in lessons)
    if count < FEWEST:
        raise InputError(f"a lesson needs at least {FEWEST} reviewed outlines, and has {count}")
    device = next(start.parameters()).device
    taught, held_out = curriculum.split(lessons)
    expert = on_device(device, lambda: _bare(start.taught or start))
    yield from _training(expert, taught, seed)

    yield Progress("Judging the lesson", 0, 0)
    _calibrate(expert, taught[:MOST_JUDGED])
    known = [*held_out[:MOST_JUDGED], *taught[:MOST_JUDGED]]
    before = _scores(start, known)
    after = _scores(expert, known)
    judged = slice(min(len(held_out), MOST_JUDGED))
    was, now = Score.total(before[judged]), Score.total(after[judged])
    # Where the held-out part was right already, only the taught part can show a gain.
    helps = (
        now.f1 > was.f1 + GAIN
        if was.f1 < 1 - GAIN
        else Score.total(after).f1 > Score.total(before).f1
    )
    helps |= was.misfit > LOOSE and now.misfit < 0.7 * was.misfit
    adopted = bool(helps and now.f1 >= max(was.f1, USELESS))

    result = on_device(device, lambda: deepcopy(start))
    held = sum(len(lesson.outlines) for lesson in held_out[:MOST_JUDGED])
    result.report = Report(count, held, was.f1, now.f1, adopted)
    if adopted:
        looks = [
            look_of(start, lesson.pyramid, ellipses.fit(lesson.outlines))
            for lesson in lessons
            if len(lesson.outlines)
        ]
        result.taught = expert
        result.looks = np.vstack([*start.looks, *looks])
    return result


def unless_sparse(lesson: Lesson, segmenter: Segmenter) -> Lesson:
    """Whoever outlines a few drops among many of their size says nothing of the ground between."""
    found = pipeline.segment(segmenter, lesson.pyramid)
    sure = found.outlines[found.confidence > SURE]
    sure = sure[geometry.radius(sure) > np.quantile(geometry.radius(lesson.outlines), 0.25)]
    hits, errors, _ = _score(sure, lesson)
    left_out = errors - (_score(sure[:0], lesson).errors - hits)
    if hits == 0 or left_out < SPARSE * hits:
        return lesson
    return replace(lesson, reviewed=curriculum.around(lesson.outlines, lesson.pyramid.shape, 0.5))


def _bare(segmenter: Segmenter) -> Segmenter:
    """A copy to train. Its batch statistics stay fixed, since a lesson shows too little of them."""
    copy = deepcopy(segmenter).eval()
    copy.tracer.snaps = True
    return copy


def _training(expert: Segmenter, lessons: Sequence[Lesson], seed: int) -> Work[None]:
    rng = np.random.default_rng(seed)
    sizes = np.array([len(own.outlines) + 3 * own.reviewed.any() for own in lessons])
    scenes = []
    for index, which in enumerate(rng.choice(len(lessons), SCENES, p=sizes / sizes.sum())):
        scenes.append(lessons[which].scene(rng))
        if index < RENDERED:
            scenes.append(render_scene((seed, index)))
        yield Progress("Preparing the lesson", index + 1, SCENES)
    steps = min(STEPS[0] + int(sizes.sum()), STEPS[1])
    for step, losses in enumerate(train(expert, scenes, steps, seed, RATE, warm_up=20), start=1):
        yield Progress("Teaching", step, steps, sum(losses))


def _calibrate(expert: Segmenter, lessons: Sequence[Lesson]) -> None:
    """Be as choosy as the user was, and keep the tracer's edge where theirs is not the steepest."""
    scores: dict[tuple[bool, float], list[Score]] = {}
    for lesson in lessons:
        pyramid = lesson.pyramid
        traces = search(expert, [pyramid], everywhere(pyramid), lambda found: found)
        traces = traces[pipeline.winners(traces, pyramid.shape)]
        for snaps in (True, False):
            outlines = refine(
                replace(traces, snaps=np.full(len(traces), snaps)), [pyramid]
            ).outlines
            for shift in SHIFTS.tolist():
                score, verdict = (
                    expit(logit(own) + shift) for own in (traces.score, traces.verdict)
                )
                shifted = replace(traces, score=score, verdict=verdict)
                found = pipeline.finished(outlines, shifted, pyramid, expert)
                scores.setdefault((snaps, shift), []).append(_score(found.shown, lesson))

    def merit(choice: tuple[bool, float]) -> float:
        total = Score.total(scores[choice])
        return total.f1 - 0.2 * total.misfit + 0.01 * choice[0] - 0.002 * abs(choice[1])

    expert.tracer.snaps, shift = max(scores, key=merit)

    @torch.no_grad()
    def adjust() -> None:
        for name in ("finder.head.1.bias", "tracer.verdict.bias"):
            expert.get_parameter(name)[0] += shift

    on_device(next(expert.parameters()).device, adjust)


def _scores(segmenter: Segmenter, lessons: Sequence[Lesson]) -> list[Score]:
    found = {
        pyramid: pipeline.segment(segmenter, pyramid).shown
        for pyramid in dict.fromkeys(lesson.pyramid for lesson in lessons)
    }
    return [_score(found[lesson.pyramid], lesson) for lesson in lessons]


def _score(found: np.ndarray, lesson: Lesson) -> Score:
    """Drops that the edge cuts count neither way, since people disagree on them."""
    count = len(lesson.outlines)
    both = np.concatenate([lesson.outlines, found])[:, ::4]
    discs = ellipses.fit(both) * [1, 1, 1, 0, 0]
    true, own = ellipses.alike(discs, MATCH, np.zeros(len(discs), int))
    true, own = (side[(true < count) & (own >= count)].astype(np.int32) for side in (true, own))
    pairs = sparse.csr_array((np.ones(len(true)), (true, own)), (count, len(both)))
    partner = sparse.csgraph.maximum_bipartite_matching(pairs, "column")
    whole = np.asarray(
        geometry.in_view(both - 1, [side - 2 for side in lesson.pyramid.shape]).all(axis=1)
    )
    hits = np.flatnonzero((partner >= 0) & whole[:count])
    wrong = whole & np.append(partner < 0, lesson.reviews(discs[count:, :2]))
    wrong[partner[partner >= 0]] = False
    mismatch = ellipses.mismatch(discs[hits], discs[partner[hits]]).sum()
    return Score(len(hits), int(wrong.sum()), float(mismatch))
