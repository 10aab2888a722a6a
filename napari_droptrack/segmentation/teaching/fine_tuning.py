"""Fine-tune the segmenter on a lab's pictures, and adopt that if it helps on held-out outlines.

The segmenter has two networks: the finder proposes drops, and the tracer outlines them. It keeps
their fine-tuned copy as `taught`, and uses it on pictures that resemble one of its `signatures`.
"""

from collections import defaultdict
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy.special import expit, logit

from napari_droptrack.outlines import ellipses, geometry
from napari_droptrack.segmentation.networks.architecture import Segmenter
from napari_droptrack.segmentation.networks.finding import full_windows
from napari_droptrack.segmentation.networks.model_choice import signature
from napari_droptrack.segmentation.networks.searching import search
from napari_droptrack.segmentation.stills import pipeline
from napari_droptrack.segmentation.stills.refinement import refine
from napari_droptrack.segmentation.teaching.labelled import LabelledPicture, mask_around, split
from napari_droptrack.segmentation.teaching.scoring import Score, score
from napari_droptrack.segmentation.teaching.training import Schedule, train
from napari_droptrack.simulate.scenes import render_scene
from napari_droptrack.support.devices import on_device
from napari_droptrack.support.errors import InputError
from napari_droptrack.support.progress import Progress, Work

MIN_OUTLINES = 5
STEPS = (250, 700)  # the fewest and the most training steps; each outline adds one
LEARNING_RATE = 2e-3
TILES_PER_STEP = 12
SCENES = 240  # this many training scenes are cut from the labelled pictures
RENDERED_SCENES = 48  # synthetic scenes are mixed in, so that other drops are not forgotten

MAX_SCORED_PICTURES = 8
LOGIT_SHIFTS = np.arange(-2, 1.1, 0.25)  # calibration tries each of these on both networks' scores
MIN_F1_GAIN = 0.02  # a smaller gain is not worth the risk of a change
MIN_USEFUL_F1 = 0.4
LOOSE_MISMATCH = 0.15  # outlines that fit worse are worth improving even if all drops are found
MAX_MISMATCH_RATIO = 0.7  # such outlines have improved if their mismatch falls to this share

MIN_CONFIDENCE_OF_UNLABELLED_DROP = 0.85
MAX_UNLABELLED_PER_LABELLED = 0.3  # with more, the user has outlined only a sample of the drops


@dataclass(frozen=True)
class Report:
    """How a fine-tuning went. Its fields are saved in the model's file."""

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
            return f"{scores} The fine-tuned segmenter is adopted."
        effect = "did harm" if self.f1_after < self.f1_before else "gained too little"
        return f"{scores} Fine-tuning {effect}, so the segmenter stays as it was."


def fine_tuning_steps(
    start: Segmenter, pictures: Sequence[LabelledPicture], seed: int = 0
) -> Work[Segmenter]:
    """Return a copy of `start` with a `report`, and with fine-tuned networks if they help."""
    count = sum(len(picture.outlines) for picture in pictures)
    if count < MIN_OUTLINES:
        raise InputError(
            f"teaching needs at least {MIN_OUTLINES} reviewed outlines, and has {count}"
        )
    device = next(start.parameters()).device
    training, held_out = split(pictures)
    # Batch statistics stay frozen, since a few pictures are too few to estimate them.
    model = on_device(device, lambda: deepcopy(start.taught or start).eval())
    model.tracer.snaps_to_edge = True
    yield from _training_steps(model, training, seed)

    yield Progress("Checking on held-out outlines", 0, 0)
    training, held_out = training[:MAX_SCORED_PICTURES], held_out[:MAX_SCORED_PICTURES]
    _calibrate(model, training)
    before, overall_before = _score_segmenter(start, held_out, training)
    after, overall_after = _score_segmenter(model, held_out, training)
    if before.f1 < 1 - MIN_F1_GAIN:
        finds_better = after.f1 > before.f1 + MIN_F1_GAIN
    else:  # the held-out part was right already, so only the training part can show a gain
        finds_better = overall_after.f1 > overall_before.f1
    was_loose = before.mean_mismatch > LOOSE_MISMATCH
    fits_better = was_loose and after.mean_mismatch < MAX_MISMATCH_RATIO * before.mean_mismatch
    adopted = (finds_better or fits_better) and after.f1 >= max(before.f1, MIN_USEFUL_F1)

    result = on_device(device, lambda: deepcopy(start))
    held_out_count = sum(len(picture.outlines) for picture in held_out)
    result.report = Report(count, held_out_count, before.f1, after.f1, adopted)
    if adopted:
        signatures = [
            signature(start, picture.pyramid, ellipses.fit(picture.outlines))
            for picture in pictures
            if len(picture.outlines)
        ]
        result.taught = model
        result.signatures = np.vstack([start.signatures, *signatures])
    return result


def narrow_if_sparse(picture: LabelledPicture, segmenter: Segmenter) -> LabelledPicture:
    """Shrink the reviewed part to the outlines themselves, if they are only a sample of the drops.

    Otherwise the drops between them would be learnt as background.
    """
    found = pipeline.segment(segmenter, picture.pyramid)
    drops = found.outlines[found.confidence > MIN_CONFIDENCE_OF_UNLABELLED_DROP]
    drops = drops[geometry.radius(drops) > np.quantile(geometry.radius(picture.outlines), 0.25)]
    scored = score(drops, picture)
    labelled, unlabelled = scored.true_positives, scored.false_positives
    if labelled == 0 or unlabelled < MAX_UNLABELLED_PER_LABELLED * labelled:
        return picture
    reviewed = mask_around(picture.outlines, picture.pyramid.shape, max_gap_diameters=0.5)
    return replace(picture, reviewed=reviewed)


def _training_steps(model: Segmenter, pictures: Sequence[LabelledPicture], seed: int) -> Work[None]:
    rng = np.random.default_rng(seed)
    # Reviewed background counts as three outlines, so that a picture without drops is used too.
    weights = np.array([len(picture.outlines) + 3 * picture.reviewed.any() for picture in pictures])
    scenes = []
    for number, index in enumerate(rng.choice(len(pictures), SCENES, p=weights / weights.sum())):
        scenes.append(pictures[index].scene(rng))
        if number < RENDERED_SCENES:
            scenes.append(render_scene((seed, number)))
        yield Progress("Preparing the examples", number + 1, SCENES)
    min_steps, max_steps = STEPS
    steps = min(min_steps + int(weights.sum()), max_steps)
    drawn = (scenes[index] for index in rng.integers(len(scenes), size=steps * TILES_PER_STEP))
    schedule = Schedule(steps, TILES_PER_STEP, LEARNING_RATE, warm_up=20, muon=False)
    for step, losses in enumerate(train(model, drawn, schedule, seed), start=1):
        yield Progress("Teaching", step, steps, sum(losses))


def _calibrate(model: Segmenter, pictures: Sequence[LabelledPicture]) -> None:
    """Set two things by grid search, so that the model best reproduces the user's outlines.

    A shift of both networks' logits makes it as selective as the user was. Snapping outlines to the
    steepest edge is turned off if the user does not draw there.
    """
    scores: dict[tuple[bool, float], list[Score]] = defaultdict(list)
    for picture in pictures:
        pyramid = picture.pyramid
        traces = search(model, [pyramid], full_windows(pyramid))
        traces = traces[pipeline.best_per_drop(traces, pyramid.shape)]
        for snaps in (True, False):
            to_refine = replace(traces, snaps_to_edge=np.full(len(traces), snaps))
            outlines = refine(to_refine, pyramid)
            for shift in LOGIT_SHIFTS.tolist():
                shifted = replace(
                    traces,
                    finder_score=expit(logit(traces.finder_score) + shift),
                    tracer_score=expit(logit(traces.tracer_score) + shift),
                )
                found = pipeline.finalise(outlines, shifted, pyramid, model)
                scores[snaps, shift].append(score(found.shown, picture))

    def merit(choice: tuple[bool, float]) -> float:
        snaps, shift = choice
        total = Score.total(scores[choice])
        # The last two terms settle near ties in favour of the defaults.
        return total.f1 - 0.2 * total.mean_mismatch + 0.01 * snaps - 0.002 * abs(shift)

    model.tracer.snaps_to_edge, best_shift = max(scores, key=merit)

    @torch.no_grad()
    def shift_biases() -> None:
        for name in ("finder.head.1.bias", "tracer.verdict.bias"):
            model.get_parameter(name)[0] += best_shift  # each network's first output is its score

    on_device(next(model.parameters()).device, shift_biases)


def _score_segmenter(
    segmenter: Segmenter, held_out: Sequence[LabelledPicture], training: Sequence[LabelledPicture]
) -> tuple[Score, Score]:
    """The segmenter's score on the held-out pictures, and on both sets together."""
    pictures = [*held_out, *training]
    pyramids = {picture.pyramid for picture in pictures}  # both sets may hold parts of one picture
    found = {pyramid: pipeline.segment(segmenter, pyramid).shown for pyramid in pyramids}
    scores = [score(found[picture.pyramid], picture) for picture in pictures]
    return Score.total(scores[: len(held_out)]), Score.total(scores)
