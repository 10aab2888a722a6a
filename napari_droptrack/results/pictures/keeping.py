"""Carry the corrections of an earlier run over to a new run on the same pictures.

An edit names outlines by id, so each id is translated to that of the new outline at its place. An
earlier outline is copied into the new findings if an edit needs it and it was not found again, or
if the user has marked its picture as right.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from napari_droptrack.results.edits import (
    Addition,
    Deletion,
    Edit,
    Edits,
    Join,
    KindChange,
    Review,
    answers,
    deleted,
    edited_links,
    ids_in,
    with_ids,
)
from napari_droptrack.results.pictures.findings import Findings, link_findings
from napari_droptrack.results.pictures.measuring.tabulate import (
    description_steps,
    find_nested_pairs,
)
from napari_droptrack.results.pictures.places import match_by_place
from napari_droptrack.results.pictures.result import PictureResult
from napari_droptrack.results.pictures.review.belief import is_reviewed
from napari_droptrack.results.pictures.source import Source
from napari_droptrack.segmentation.confidence import DEFAULT_MIN_CONFIDENCE
from napari_droptrack.support.errors import InputError
from napari_droptrack.support.progress import finish

MIN_SHARE_FOUND_AGAIN = 0.3  # with fewer, an input of another name shows other droplets


def check_same_pictures(earlier: Source, source: Source, frames: int) -> None:
    """Raises InputError unless corrections of `earlier` can apply to this input of so many frames.

    A folder of stills may have gained pictures since.
    """
    if earlier.stills and source.stills:
        if missing := sorted(set(earlier.stills) - set(source.stills)):
            raise InputError(f"{source.name} lacks {missing[0]}, which the result to keep has")
    elif (tuple(earlier.shape), earlier.frames) != (tuple(source.shape), frames):
        raise InputError(
            f"the result to keep is of other pictures: {earlier.name} has {earlier.frames} of "
            f"{tuple(earlier.shape)} px, and {source.name} has {frames} of {tuple(source.shape)}"
        )


def keep_corrections(result: PictureResult, earlier: PictureResult) -> PictureResult:
    """Return the new `result` with the edits of the `earlier` one."""
    if not earlier.edits:
        return result
    new_frames = np.arange(earlier.source.frames)
    if earlier.source.stills and result.source.stills:
        new_frames = pd.Index(result.source.stills).get_indexer(earlier.source.stills)
    old = earlier.census.findings.table
    old = old.assign(frame=new_frames[old.frame])
    # Reviews come first, so that no answer can move what they hold.
    marked = [edit for edit in earlier.edits if isinstance(edit, Review)]
    reviews = tuple(replace(review, frame=int(new_frames[review.frame])) for review in marked)
    corrections: list[Edit] = [edit for edit in earlier.edits if not isinstance(edit, Review)]

    # The user's own outlines take the place of any that are found there now.
    new = result.findings.table
    drawn = old[old.added & ~old.droplet.isin(deleted(earlier.edits))]
    new = new[~new.droplet.isin(match_by_place(drawn, new))]
    found = old[~old.added]
    matches = match_by_place(found, new)
    _check_found_again(earlier, result, matches)

    # What was marked as right is copied as it is.
    is_fixed = is_reviewed(found, reviews)
    replaced = matches[matches.index.isin(found.droplet[is_fixed])]
    is_unwanted = is_reviewed(new, reviews) & ~new.droplet.isin(matches)
    new = new[~new.droplet.isin(replaced) & ~is_unwanted]
    matches = matches.drop(replaced.index)
    is_needed = found.droplet.isin([id_ for edit in corrections for id_ in ids_in(edit)])
    copied = found[is_fixed | (is_needed & ~found.droplet.isin(matches.index))]
    findings, copies = _with_copies(replace(result.findings, table=new), copied, earlier, result)

    drawn_ids = old.droplet[old.added].to_numpy()
    redrawn = pd.Series(findings.store.append(earlier.findings.store[drawn_ids]), drawn_ids)
    new_ids = matches.to_dict() | copies.to_dict() | redrawn.to_dict()
    edits: Edits = reviews
    for edit in corrections:
        edit = with_ids(edit, new_ids)
        if isinstance(edit, Addition):
            edit = replace(edit, row=edit.row | {"frame": int(new_frames[edit.row["frame"]])})
        edits += _if_tracks_allow(edit, edits, findings)
    shown = [new_ids[id_] for id_ in earlier.sightings.droplet if id_ in new_ids]
    edits += _rest_of_deleted_tracks(findings, edits, shown)
    result = replace(result, findings=findings, edits=edits, known={})
    fixed = earlier.sightings[earlier.sightings.droplet.isin(found.droplet[is_fixed])]
    return _with_same_kinds(result, pd.Series(fixed.kind.to_numpy(), fixed.droplet.map(new_ids)))


def _with_same_kinds(result: PictureResult, kinds: pd.Series) -> PictureResult:
    """Give outlines their earlier `kinds`, by id, where the other pictures would change those."""
    now = result.sightings.set_index("droplet").kind.reindex(kinds.index)
    changed = kinds[now.notna() & (now.astype(str) != kinds.astype(str))]
    for kind, outlines in changed.groupby(changed, observed=True):
        result = result.with_edits(
            (*result.edits, KindChange(tuple(outlines.index.tolist()), kind))
        )
    return result


def _check_found_again(earlier: PictureResult, result: PictureResult, matches: pd.Series) -> None:
    shown = earlier.sightings.droplet[~earlier.sightings.added]
    if earlier.name != result.name and shown.isin(matches.index).mean() < MIN_SHARE_FOUND_AGAIN:
        raise InputError(
            f"the result to keep is of other pictures: few of the droplets of {earlier.name} "
            f"are in {result.name}"
        )


def _with_copies(
    findings: Findings, copied: pd.DataFrame, earlier: PictureResult, result: PictureResult
) -> tuple[Findings, pd.Series]:
    """Return the findings with these earlier outlines, linked anew, and each one's new id."""
    if copied.empty and len(findings.table) == len(result.findings.table):
        return result.findings, pd.Series(dtype=int)  # whose links still hold
    old_ids = copied.droplet.to_numpy()
    new_ids = findings.store.append(earlier.findings.store[old_ids])
    # An answered outline gets the networks' confidence back, since the answer is given again.
    # So does one that motion alone has raised, since it is linked again.
    before = earlier.findings.table.set_index("droplet").loc[old_ids].set_axis(copied.index)
    is_answered = copied.droplet.isin(list(answers(earlier.edits)))
    is_reset = is_answered | (copied.confidence == before.confidence)
    confidence = copied.confidence.mask(is_reset, before.get("found_confidence", before.confidence))
    copied = copied.assign(droplet=new_ids, confidence=confidence, found_confidence=confidence)
    table = findings.table
    if len(copied):
        copied = finish(description_steps(copied, findings.store, result.calibration, result.model))
        table = pd.concat([table, copied.reindex(columns=table.columns)])
    table = table.sort_values("frame", kind="stable", ignore_index=True)

    appearance = findings.appearance
    if appearance is not None:
        appearance = np.pad(appearance, ((0, len(old_ids)), (0, 0)))
        if earlier.findings.appearance is not None:
            appearance[new_ids] = earlier.findings.appearance[old_ids]
    pairs = find_nested_pairs(table, findings.store)
    findings = replace(findings, table=table, nested_pairs=pairs, appearance=appearance)
    return link_findings(findings, result.settings), pd.Series(new_ids, old_ids)


def _if_tracks_allow(edit: Edit, before: Edits, findings: Findings) -> Edits:
    """The edit, unless it would put one of the new tracks into a frame twice."""
    is_linking = isinstance(edit, Join) or (isinstance(edit, Addition) and edit.beside is not None)
    if not is_linking or findings.links is None:
        return (edit,)
    edits = (*before, edit)
    drawn = pd.DataFrame([made.row for made in edits if isinstance(made, Addition)])
    outlines = pd.concat([findings.table, drawn])[["droplet", "frame", "confidence"]]
    outlines["track"] = edited_links(findings.links, outlines, edits).track.to_numpy()
    track = outlines.track[outlines.droplet == ids_in(edit)[0]].item()
    members = outlines[(outlines.track == track) & ~outlines.droplet.isin(deleted(edits))]
    if members.frame[members.confidence >= DEFAULT_MIN_CONFIDENCE].is_unique:
        return (edit,)
    return (replace(edit, beside=None),) if isinstance(edit, Addition) else ()


def _rest_of_deleted_tracks(findings: Findings, edits: Edits, shown: list[int]) -> Edits:
    """Delete the new sightings of each track of which the user had left nothing."""
    if findings.links is None:
        return ()
    track = findings.links.track
    is_deleted = track.index.isin(deleted(edits))
    is_gone = track.isin(track[is_deleted]) & ~track.isin(track[track.index.isin(shown)])
    likely = findings.table.droplet[findings.table.confidence >= DEFAULT_MIN_CONFIDENCE]
    rest = track.index[is_gone & ~is_deleted & track.index.isin(likely)]
    return (Deletion(tuple(rest.tolist())),) if len(rest) else ()
