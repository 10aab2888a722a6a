"""Find the field of view within a round stop, a dark frame or black bars, and what its edge cuts.

The picture proposes a field: the convex hull of its lit part, if that ends in a step to darkness.
That may be a field stop, which is an aperture that hides part of the scene. But a channel between
dark walls and one large bright drop look the same, so the outlines decide. Drops only touch a wall
or the drop that holds them, but meet the edge of a field stop at an angle.

`lit_field` takes the first step and `is_field_stop` the second. The "surround" is the dark part of
the picture. An outline that touches the edge is "cut" if they meet steeply, and else "leans" on it.
"""

from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.spatial import ConvexHull

from napari_droptrack.outlines import geometry
from napari_droptrack.outlines.turns import Turn

# Finding the lit part of the picture.
WORKING_SIDE_PX = 256  # The lit part is first sought among this many rows and columns at most.
SAMPLE_STEP = 6  # The levels of dark and lit come from every sixth of those.
MIN_SIDE_PX = 32  # A smaller picture is not examined.
MAX_DARK_RATIO = 0.6  # The surround's brightness over the field's, which leaves room for an offset.
LIT_LEVEL = 0.25  # A pixel is lit above this share of the way from the surround to the field.
DARK_LEVEL = 0.15  # The surround stays below this share of that way.
MIN_SURROUND_SHARE = 0.01  # The surround is at least this share of the picture.
MIN_LIT_SHARE = 0.5  # At least this share of the field is lit. Dark drops may cover the rest.
MIN_PATCH_SHARE = 0.1  # A lit patch counts if it has this share of the largest one's area.

# Finding the step from dark to lit, along rays across the edge.
MIN_STEP_REACH_PX = 3
FOOT_LEVEL = 0.2  # The step begins at this share of its height.
MEDIAN_RAYS = 9  # The step's place is the median over this many neighbouring rays.
MIN_STRIP_ALIGNMENT = 0.9  # Parallel sides have an alignment of 1, and a circle's have 0.
STEP_REACH = 0.04  # The step is over within this share of the field's size, on either side.
MIN_SHARP_SHARE = 0.5  # At least this share of the edge shows the step. Drops may hide the rest.
MIN_TURN_DEG = 20  # An edge that turns less is a wall, or a surface on which drops sit.

# Judging the edge by the outlines.
MIN_ANGLE_POINTS = 8  # A contact angle is fitted to at least this many points.
MIN_ANGLE_BAND_PX = 3  # The band along the edge that holds those points is at least this wide.
MARGIN_PX = 1.0  # An outline that comes this close to a sharp edge touches it.
MIN_CUT_ANGLE_DEG = 45  # An outline that meets the edge at a smaller angle may just lean on it.
MIN_CUT_RATIO = 0.4  # A stop plainly cuts at least this many outlines for each that leans on it.
MAX_LEANING_DROPS = 2  # An edge that cuts no drop, and on which more than these lean, is a wall.
MIN_CLEAR_SHARE = 0.2  # A stop leaves at least this share of the outlines clear of its edge.
MAX_VOTERS = 100  # The angle is measured on at most this many outlines.
MIN_COVER_OF_STOP = 0.7  # An outline that covers this share of the field is that of the stop.
# A round edge that cuts no drop is a stop only if it holds this many drops, and is this wide as
# a share of the picture's shorter side. Otherwise it is a drop with contents.
MIN_DROPS_IN_STOP = 6
MIN_WIDTH_OF_STOP = 0.75
MIN_FIT_CHANCE = 1 / 16  # This bounds the weight of one very large drop.
POINT_STEP = 4  # Only every fourth point of an outline is compared with the edge.
OUTLINES_PER_BATCH = 500


class FieldOfView(NamedTuple):
    """A convex polygon, as the points p for which `normals @ p <= offsets`."""

    normals: np.ndarray  # (sides, 2): outward unit vectors, as y and x
    offsets: np.ndarray  # (sides,): each side's distance from the origin, along its normal
    lengths: np.ndarray  # (sides,)
    is_dark: np.ndarray  # (sides,): whether it borders on darkness, and is not the picture's edge
    margin: float  # An outline that comes this many px near a dark side touches it.
    shape: tuple[int, ...]  # of the picture

    @property
    def area(self) -> float:
        """The field's area, as a sum of triangles from the origin to each side."""
        return float(self.lengths @ self.offsets / 2)

    @property
    def is_strip(self) -> bool:
        """Whether the dark sides are nearly all parallel, as bars or a channel's walls are."""
        # Doubling the angles makes opposite normals add up.
        doubled = geometry.to_complex(self.normals[self.is_dark]) ** 2
        alignment = abs(np.average(doubled, weights=self.lengths[self.is_dark]))
        return bool(alignment > MIN_STRIP_ALIGNMENT)

    def mask(self, inset_px: float) -> np.ndarray:
        """Return a mask of the picture's pixels that lie this far within the dark sides."""
        rows, columns = np.ogrid[: self.shape[0], : self.shape[1]]
        inside = np.ones(self.shape, bool)
        for (y, x), offset in zip(
            self.normals[self.is_dark], self.offsets[self.is_dark], strict=True
        ):
            inside &= x * columns < offset - inset_px - y * rows
        return inside

    def depths(self, points: np.ndarray) -> np.ndarray:
        """Return how far each of (..., 2) points lies within each dark side, as (..., sides)."""
        return self.offsets[self.is_dark] - points @ self.normals[self.is_dark].T

    def clearances(self, outlines: np.ndarray) -> np.ndarray:
        """Return how far each outline stays within each side, as (outlines, sides)."""
        batches = np.array_split(outlines[:, ::POINT_STEP], len(outlines) // OUTLINES_PER_BATCH + 1)
        reach = [(batch @ self.normals.T).max(axis=1) for batch in batches]
        return self.offsets - np.concatenate(reach)

    def touches(self, outlines: np.ndarray) -> np.ndarray:
        """Mark the outlines that reach a dark side."""
        return self.clearances(outlines)[:, self.is_dark].min(axis=1) < self.margin

    def is_filled_by(self, outlines: np.ndarray) -> np.ndarray:
        """Mark the outlines that follow the edge of the field, and so are those of the stop."""
        return geometry.signed_area(outlines) > MIN_COVER_OF_STOP * self.area

    def fit_chance(self, outlines: np.ndarray) -> np.ndarray:
        """Return the chance that each outline lies within the field, if placed at random.

        That is the area of the field eroded by the outline over the field's, as in the
        Miles-Lantuéjoul correction. It comes from the mixed area of the two shapes.
        """
        reach = self.offsets - self.clearances(outlines)
        eroded = self.area - reach @ self.lengths + geometry.signed_area(outlines)
        return np.clip(eroded / self.area, MIN_FIT_CHANCE, 1)


def lit_field(picture: np.ndarray) -> FieldOfView | None:
    """Return the lit part of a picture, if it is convex and ends in a step to a dark surround."""
    shape = picture.shape[:2]
    if min(shape) < MIN_SIDE_PX:
        return None
    # The samples and rays fall differently on a turned picture, which could tip a close call.
    rows, columns = _working_grid(shape)
    turn = Turn.canonical(_brightness(picture, rows[:, None], columns))
    field = _lit_field(turn.of(picture.T.mT).mT.T)  # any colours stay last
    if field is None:
        return None
    on_sides = turn.points_back(field.normals * field.offsets[:, None], shape)
    normals = turn.points_back(field.normals, (1, 1))  # which turns them about the origin
    return field._replace(normals=normals, offsets=np.vecdot(normals, on_sides), shape=shape)


def _working_grid(shape: tuple[int, ...]) -> list[np.ndarray]:
    """Return the rows and the columns among which the lit part is first sought."""
    return [
        np.linspace(0, side - 1, min(side, WORKING_SIDE_PX)).round().astype(int) for side in shape
    ]


def _lit_field(picture: np.ndarray) -> FieldOfView | None:
    rows, columns = _working_grid(picture.shape[:2])
    sample = _brightness(picture, rows[::SAMPLE_STEP, None], columns[::SAMPLE_STEP])
    dark = _dark_level(picture, rows, columns)
    nearly_brightest = np.quantile(sample, 0.9)
    brighter = sample[sample > dark + LIT_LEVEL * (nearly_brightest - dark)]
    if len(brighter) == 0:
        return None
    lit = np.median(brighter)
    contrast = lit - dark
    if dark >= MAX_DARK_RATIO * lit or contrast <= 0:
        return None

    is_lit = _brightness(picture, rows[:, None], columns) > dark + LIT_LEVEL * contrast
    hull = _hull_of_lit_part(is_lit, rows, columns)
    if hull is None:
        return None
    field = _snap_to_step(picture, hull, dark, contrast)
    if field is None or not _faces_several_ways(field):
        return None

    # What lies beyond the field must be nearly all dark.
    places = np.dstack(np.meshgrid(rows[::SAMPLE_STEP], columns[::SAMPLE_STEP], indexing="ij"))
    surround = sample[field.depths(places).min(axis=-1) < -field.margin]
    if len(surround) < MIN_SURROUND_SHARE * sample.size:
        return None
    return field if np.quantile(surround, 0.9) < dark + DARK_LEVEL * contrast else None


def is_field_stop(field: FieldOfView, outlines: np.ndarray, pictures: float = 1) -> bool:
    """Tell whether the field's edge hides drops, from the outlines of this many pictures.

    Outlines vote with their perimeters, so that specks on a wall do not outvote slugs.
    """
    is_outline_of_stop = field.is_filled_by(outlines)
    drops = outlines[~is_outline_of_stop]
    votes = geometry.perimeter(drops)
    touches = field.touches(drops)
    if votes[~touches].sum() <= MIN_CLEAR_SHARE * votes.sum():
        return False
    voters = np.flatnonzero(touches)
    stride = len(voters) // MAX_VOTERS + 1
    voters = voters[::stride]
    angles = np.array([_contact_angle_deg(field, drops[voter]) for voter in voters])
    cut = voters[angles > MIN_CUT_ANGLE_DEG]  # An angle of NaN has no vote either way.
    leaning = voters[angles <= MIN_CUT_ANGLE_DEG]
    if votes[cut].sum() > MIN_CUT_RATIO * votes[leaning].sum():
        return True
    if stride * len(leaning) > MAX_LEANING_DROPS * pictures:
        return False
    # Hardly any drop meets the edge, so it is either a stop or one large drop with contents.
    diameter = 2 * np.sqrt(field.area / np.pi)
    is_wide = diameter > MIN_WIDTH_OF_STOP * min(field.shape)
    holds_many = len(drops) >= MIN_DROPS_IN_STOP * pictures
    return bool(is_outline_of_stop.any() and is_wide and holds_many)


def _dark_level(picture: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> float:
    """Return the brightness of the darkest twentieth of the picture's border."""
    top_and_bottom = _brightness(picture, rows[[0, -1], None], columns)
    left_and_right = _brightness(picture, rows[:, None], columns[[0, -1]])
    return np.quantile(np.append(top_and_bottom, left_and_right), 0.05)


def _brightness(picture: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Return the picture's values at these pixels, with colours averaged and gaps as 0."""
    values = picture[rows, columns].astype(np.float32)
    if picture.ndim == 3:
        values = (values[..., 0] + values[..., 1] + values[..., 2]) / 3
    return np.where(np.isfinite(values), values, 0)


def _hull_of_lit_part(
    is_lit: np.ndarray, rows: np.ndarray, columns: np.ndarray
) -> np.ndarray | None:
    """Return the convex hull of a mask of these rows and columns, if the mask mostly fills it.

    A morphological opening first removes noise and lettering. A patch that stands apart from the
    largest, such as a logo in a black bar, is left out too.
    """
    is_lit = ndimage.maximum_filter(ndimage.minimum_filter(is_lit, 3), 3)
    if not is_lit.any():
        return None
    patches, _ = ndimage.label(ndimage.maximum_filter(is_lit, 7))  # This bridges small gaps.
    areas = np.bincount(patches[is_lit])
    is_large = areas > MIN_PATCH_SHARE * areas.max()
    is_lit = is_lit & is_large[patches]
    # The first and the last lit pixel of each row are enough for the hull.
    lit_rows = np.flatnonzero(is_lit.any(axis=1))
    first = is_lit[lit_rows].argmax(axis=1)
    last = len(columns) - 1 - is_lit[lit_rows, ::-1].argmax(axis=1)
    ends = np.column_stack([np.tile(lit_rows, 2), np.append(first, last)])
    hull = ConvexHull(ends)
    if is_lit.sum() < MIN_LIT_SHARE * hull.volume:  # In 2-D, the volume is the area.
        return None
    corners = ends[hull.vertices]
    return np.column_stack([rows[corners[:, 0]], columns[corners[:, 1]]]).astype(float)


def _snap_to_step(
    picture: np.ndarray, hull: np.ndarray, dark: float, contrast: float
) -> FieldOfView | None:
    """Move a rough hull to where the brightness is half-way up, if it rises there in a step.

    `hull` is (corners, 2). The brightness is read along rays that cross it at right angles.
    """
    shape = picture.shape[:2]
    last = np.array(shape) - 1
    (points,) = geometry.resample([hull])
    is_inner = _is_off_picture_edge(points, shape)
    outward = geometry.normals(points)[is_inner]
    if len(outward) == 0:
        return None
    reach = max(STEP_REACH * np.sqrt(geometry.signed_area(points)), MIN_STEP_REACH_PX)
    distances = np.arange(reach, -reach, -0.5)  # along each ray, from outside the hull to inside
    rays = points[is_inner, None] + distances[:, None] * outward[:, None]
    pixels = np.clip(rays.round(), 0, last).astype(int)
    profiles = _brightness(picture, pixels[..., 0], pixels[..., 1]) - dark  # (rays, distances)
    peak = profiles.max(axis=1)
    # Between glowing drops on a dark ground, the light starts well within their hull.
    is_lit_at_hull = profiles[:, (distances > -reach / 4)].max(axis=1) > LIT_LEVEL * contrast
    starts_dark = profiles[:, 0] < DARK_LEVEL * peak
    is_sharp = is_lit_at_hull & starts_dark
    if is_sharp.mean() < MIN_SHARP_SHARE:
        return None
    rising = profiles[is_sharp] / peak[is_sharp, None]
    foot = distances[(rising > FOOT_LEVEL).argmax(axis=1)]  # where each ray first passes the level
    half_way = distances[(rising > 0.5).argmax(axis=1)]
    softness = np.median(foot - half_way)
    # Drops at the edge shift single profiles, so each takes the median place of its neighbours.
    shifts = ndimage.median_filter(half_way, MEDIAN_RAYS, mode="nearest")
    edge = points[is_inner][is_sharp] + shifts[:, None] * outward[is_sharp]
    # Corners lie between the rays. They are pulled in by the blur, as the rest of the edge is.
    nearest = np.linalg.norm(hull[:, None] - points, axis=2).argmin(axis=1)
    corners = hull + min(np.median(shifts), 0) * geometry.normals(points)[nearest]
    corners = np.where(_is_off_picture_edge(hull, shape)[:, None], corners, hull)
    return _field_around(np.vstack([edge, corners]), shape, MARGIN_PX + softness)


def _faces_several_ways(field: FieldOfView) -> bool:
    """Tell whether the dark sides face in several directions, unlike one straight edge."""
    lengths = field.lengths[field.is_dark]
    resultant = np.linalg.norm(lengths @ field.normals[field.is_dark])
    # Unit vectors that are spread evenly over an angle 2h have a mean of length sin(h) / h.
    half_angle = np.radians(MIN_TURN_DEG) / 2
    return bool(resultant < np.sin(half_angle) / half_angle * lengths.sum())


def _is_off_picture_edge(points: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Mark the (n, 2) points that lie in none of the picture's outermost pixels."""
    return ((points > 0.5) & (points < np.array(shape) - 1.5)).all(axis=1)


def _field_around(points: np.ndarray, shape: tuple[int, ...], margin: float) -> FieldOfView:
    """Return the convex hull of these points."""
    hull = ConvexHull(points)
    starts, ends = points[hull.simplices.T]
    return FieldOfView(
        normals=hull.equations[:, :2],
        offsets=-hull.equations[:, 2],
        lengths=np.linalg.norm(ends - starts, axis=1),
        is_dark=_is_off_picture_edge((starts + ends) / 2, shape),
        margin=float(margin),
        shape=shape,
    )


def _contact_angle_deg(field: FieldOfView, outline: np.ndarray) -> float:
    """Return the angle at which an outline meets a dark side: 0 if tangent, 90 if cut in half.

    Outlines are rounded off at the edge itself. But on a circle, the cosine of the angle to the
    edge is linear in the depth, so a line is fitted further in and extrapolated. The result is NaN
    if too little of the outline is in the field. It is 0 for an outline that lies wholly beyond
    the edge, since a stop would have hidden that.
    """
    depths = field.depths(outline)
    depth = depths.min(axis=1)
    if depth.max() < field.margin:
        return 0.0
    nearest_normals = field.normals[field.is_dark][depths.argmin(axis=1)]
    cosine = (geometry.normals(outline) * nearest_normals).sum(axis=1)
    start = field.margin + 1
    band = max(geometry.half_width(outline) / 2, MIN_ANGLE_BAND_PX)
    is_near = (depth > start) & (depth < start + band)
    is_near &= geometry.in_view(outline, field.shape)
    if is_near.sum() < MIN_ANGLE_POINTS or np.ptp(depth[is_near]) < 1:
        return np.nan
    _, at_edge = np.polyfit(depth[is_near], cosine[is_near], 1)
    return float(np.degrees(np.arccos(np.clip(at_edge, -1, 1))))
