"""Which files are one picture of the ground, and which are other pictures of the same ground."""

import math
import re
from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby, pairwise
from pathlib import PurePath
from typing import Literal, get_args

import numpy as np
import shapely

from hyrs.data.imagery.mosaic import Mosaic
from hyrs.data.imagery.pieces import Piece, Placed, common, grown, shows_ground
from hyrs.data.imagery.scene import Unreadable, Window
from hyrs.errors import HyrsError

Join = Literal["auto", "folders", "all", "none"]

CONTACT = 16  # Square pixels that two outlines, each a pixel wider, share. Corners share four.
ALIKE = 1.1  # Pixels whose sizes differ by more than this are another sensor's.
SAME_PLACE = 0.2  # Files that share this much of the smaller's ground must show the same there.
SAME_FRAME = 0.9  # Files that share this much of the larger must be copies.
DEEPEST = 32  # More files of one frame than this are a time series, and are not compared.
SAMPLES = 512  # A side, of what two files are compared on.
CELL = 8  # Samples a side that are averaged, so that compression and resampling count for little.
USUAL, WORST = 0.06, 0.5  # The most that cells may differ, in standard deviations of the pixels.
DATE = re.compile(r"(?<!\d)(?:19[3-9]|20[0-4])\d(?:[-_]?[01]\d[-_]?[0-3]\d)?(?!\d)")
DESCRIBED, NAMED = 10, 4  # Groups that a message lists, and files that it names in each.

Pair = tuple[int, int]


@dataclass(frozen=True)
class Joined:
    groups: tuple[tuple[Piece, ...], ...] = ()  # Of two or more files, in the order given.
    apart: tuple[tuple[str, str], ...] = ()  # Files of the same ground that are not in one group.

    def mosaics(self) -> list[Mosaic]:
        return [Mosaic.of(group) for group in self.groups]

    @property
    def names(self) -> list[list[str]]:
        return [[piece.name for piece in group] for group in self.groups]

    def among(self, names: Container[str]) -> "Joined":
        """What concerns these files."""
        groups = (group for group in self.groups if any(piece.name in names for piece in group))
        apart = ((a, b) for a, b in self.apart if a in names and b in names)
        return Joined(tuple(groups), tuple(apart))

    def describe(self) -> list[str]:
        """A sentence for each group, the largest first."""
        groups = sorted(self.names, key=len, reverse=True)
        lines = [f"Joined {len(g):,} files as one: {_listed(g)}." for g in groups[:DESCRIBED]]
        if rest := groups[DESCRIBED:]:
            lines.append(f"Joined {sum(map(len, rest)):,} more files in {len(rest):,} groups.")
        return lines

    def describe_apart(self) -> str:
        if not (count := len({name for pair in self.apart for name in pair})):
            return ""
        such_as = f"{count:,} files, such as " * (count > 2)
        return (
            f"Kept apart, though their ground overlaps: {such_as}{' and '.join(self.apart[0])}. "
            "They seem to be of different dates or sensors, so an object counts in each."
        )


def check_join(how: str) -> None:
    if how not in get_args(Join):
        raise HyrsError(f"join must be one of {', '.join(get_args(Join))}, not '{how}'.")


def can_join(piece: Piece) -> bool:
    """Control points and RPCs place a scene too loosely for its edges to meet another's."""
    return not piece.georeference.bend


def join_files(pieces: Sequence[Piece], how: Join = "auto") -> Joined:
    """Pixels are read only where files overlap widely, or could be joined in several ways."""
    check_join(how)
    if how == "none" or len(pieces) < 2:
        return Joined()
    outlines = np.array([_outline(piece) for piece in pieces])
    frames: dict[bytes, list[int]] = defaultdict(list)
    for number, bounds in enumerate(shapely.bounds(outlines).round(7)):
        frames[bounds.tobytes()].append(number)
    series = [files for files in frames.values() if len(files) > DEEPEST]
    for files in series:
        outlines[files] = None
    contacts, sets = _contacts(pieces, outlines), _Sets(len(pieces))
    if how == "auto":
        _join_alike(pieces, contacts, sets)
    else:
        for a, b in contacts:
            if how == "all" or pieces[a].path.parent == pieces[b].path.parent:
                sets.join(a, b)
    apart = [
        *(pair for files in series for pair in pairwise(files)),
        *(
            (a, b)
            for (a, b), contact in contacts.items()
            if contact.overlaps and sets.of[a] != sets.of[b]
        ),
    ]
    groups = sorted(sorted(files) for files in sets.members.values() if len(files) > 1)
    return Joined(
        tuple(tuple(pieces[number] for number in files) for files in groups),
        tuple((pieces[a].name, pieces[b].name) for a, b in apart),
    )


def _listed(names: Sequence[str]) -> str:
    shown = NAMED if len(names) <= NAMED else NAMED - 1
    return ", ".join(names[:shown]) + f" and {len(names) - shown:,} more" * (len(names) > shown)


@dataclass(frozen=True)
class _Contact:
    of_smaller: float  # The share of it that the two have in common.
    of_larger: float
    overlaps: bool  # By more than the few pixels that abutting files seem to.


class _Sets:
    """Groups that grow, though never to hold two rivals."""

    def __init__(self, count: int) -> None:
        self.of = list(range(count))
        self.members = {number: [number] for number in range(count)}
        self._rivals: dict[int, set[int]] = defaultdict(set)

    def part(self, a: int, b: int) -> None:
        self._rivals[self.of[a]].add(self.of[b])
        self._rivals[self.of[b]].add(self.of[a])

    def may_join(self, a: int, b: int) -> bool:
        return self.of[a] != self.of[b] and self.of[b] not in self._rivals[self.of[a]]

    def join(self, a: int, b: int) -> None:
        if not self.may_join(a, b):
            return
        small, large = sorted((self.of[a], self.of[b]), key=lambda s: len(self.members[s]))
        for rival in self._rivals.pop(small, ()):
            self._rivals[rival].remove(small)
            self.part(rival, large)
        for number in (moved := self.members.pop(small)):
            self.of[number] = large
        self.members[large] += moved


def _outline(piece: Piece) -> shapely.Polygon:
    """In longitude and latitude, a pixel wider all round."""
    frame = shapely.box(*grown((0, 0, *piece.size), 1))
    points = shapely.get_coordinates(shapely.segmentize(frame, max(500, max(piece.size) / 16)))
    degrees = piece.georeference.to_world(points)
    return shapely.Polygon(degrees if np.isfinite(degrees).all() else None)


def _contacts(pieces: Sequence[Piece], outlines: np.ndarray) -> dict[Pair, _Contact]:
    """Each two files that abut or overlap, the earlier first."""
    outlines = shapely.make_valid(outlines)
    tree, areas, found = shapely.STRtree(outlines), shapely.area(outlines), {}
    sides = np.array([piece.size for piece in pieces]) + 2
    for turn in (0, 360):  # Files on either side of the antimeridian lie a turn apart.
        turned = shapely.transform(outlines, lambda xy, turn=turn: xy + np.array([turn, 0]))
        a, b = tree.query(turned)
        a, b = (a, b) if turn else (a[a < b], b[a < b])
        shared = shapely.area(shapely.intersection(turned[a], outlines[b]))
        pixels = np.minimum(*(shared / areas[k] * sides[k].prod(axis=1) for k in (a, b)))
        strip = 4 * np.minimum(sides[a].max(axis=1), sides[b].max(axis=1))
        small, large = np.minimum(areas[a], areas[b]), np.maximum(areas[a], areas[b])
        columns = np.minimum(a, b), np.maximum(a, b), shared / small, shared / large, pixels > strip
        for first, second, *contact in zip(
            *(column[(pixels > CONTACT) & (a != b)].tolist() for column in columns), strict=True
        ):
            found[first, second] = _Contact(*contact)
    return dict(sorted(found.items()))


def _join_alike(pieces: Sequence[Piece], contacts: dict[Pair, _Contact], sets: _Sets) -> None:
    """Where a file could join either of two dates, the surer links are made first."""
    dates = [_dates(piece) for piece in pieces]
    doubts: dict[Pair, tuple[bool, ...]] = {}
    contested: set[int] = set()
    for (a, b), contact in contacts.items():
        if not _one_sensor(pieces[a], pieces[b]):
            continue
        is_same = _show_the_same(pieces[a], pieces[b], contact, dates[a], dates[b])
        if is_same is False:
            sets.part(a, b)
            contested.update((a, b))
        else:
            elsewhere = pieces[a].path.parent != pieces[b].path.parent
            years_differ = _years(dates[a]) != _years(dates[b])
            doubts[a, b] = years_differ, is_same is None, dates[a] != dates[b], elsewhere

    def mismatch(pair: Pair) -> float:
        a, b = pair
        is_open = (a in contested or b in contested) and sets.may_join(a, b)
        return _mismatch(pieces[a], pieces[b]) if is_open else 0

    for _, pairs in groupby(sorted(doubts, key=doubts.__getitem__), doubts.__getitem__):
        for a, b in sorted(pairs, key=mismatch):
            sets.join(a, b)


def _one_sensor(a: Piece, b: Piece) -> bool:
    ratios = np.divide(sorted(a.georeference.resolution), sorted(b.georeference.resolution))
    return a.values == b.values and bool(np.maximum(ratios, 1 / ratios).max() < ALIKE)


def _dates(piece: Piece) -> tuple[str, ...]:
    """The day in its tags, or else what may be dates in its name or in its folder's."""
    if piece.scene.acquired:
        return (piece.scene.acquired,)
    name = PurePath(piece.name).name  # That of an upload is not its path's.
    found = DATE.findall(name) or DATE.findall(piece.path.parent.name) or [piece.scene.saved]
    return tuple(re.sub("[-_]", "", date) for date in found if date)


def _years(dates: Iterable[str]) -> set[str]:
    return {date[:4] for date in dates}


def _show_the_same(
    a: Piece, b: Piece, contact: _Contact, a_dates: tuple[str, ...], b_dates: tuple[str, ...]
) -> bool | None:
    """None if they share too little to matter, as do neighbours from two days of one survey."""
    other_year = bool(a_dates and b_dates and not _years(a_dates) & _years(b_dates))
    if not contact.overlaps or (contact.of_smaller < SAME_PLACE and not other_year):
        return None
    is_one_frame = contact.of_larger > SAME_FRAME
    is_tagged = bool(a.scene.acquired and b.scene.acquired)
    here, there = Placed.on(a.georeference, a), Placed.on(a.georeference, b)
    if not (window := common(here.box, there.box)):
        return None
    try:
        (first, first_shows), (second, second_shows) = (_sampled(p, window) for p in (here, there))
    except Unreadable:  # The search will report it.
        return False if is_one_frame else None
    both, outside = first_shows & second_shows, max(0, 1 / contact.of_smaller - 1)
    share = both.mean() / (min(first_shows.mean(), second_shows.mean()) + outside + 1e-9)
    if share < (SAME_PLACE / 10 if other_year else SAME_PLACE):
        return None
    if (is_tagged or is_one_frame) and a_dates and b_dates and a_dates != b_dates:
        return False
    if is_one_frame and share > SAME_FRAME:
        return bool((first[both] == second[both]).all())
    spread = first[both].std() + 1e-9
    counts = _summed(both[..., None].astype(np.float32))[..., 0]
    full = counts >= counts.max() / 2
    gaps = np.abs(_summed((first - second) * both[..., None])).max(axis=-1)[full] / counts[full]
    return bool(gaps.mean() < USUAL * spread and gaps.max() < WORST * spread)


def _mismatch(a: Piece, b: Piece) -> float:
    """How much two files differ where they overlap, or else in the pixels along their seam."""
    here, there = Placed.on(a.georeference, a), Placed.on(a.georeference, b)
    both = common(here.box, there.box)
    ours, theirs = (
        both or common(p.box, grown(q.box, 1)) for p, q in [(here, there), (there, here)]
    )
    if not (ours and theirs):
        return math.inf
    with suppress(Unreadable):
        (first, first_shows), (second, second_shows) = _sampled(here, ours), _sampled(there, theirs)
        part = tuple(map(slice, np.minimum(first_shows.shape, second_shows.shape)))
        if (shown := first_shows[part] & second_shows[part]).any():
            return float(np.abs(first[part] - second[part])[shown].mean())
    return math.inf


def _sampled(part: Placed, window: Window) -> tuple[np.ndarray, np.ndarray]:
    step = math.ceil(max(window[2] - window[0], window[3] - window[1]) / SAMPLES)
    bands, valid = part.read(window, step)
    shows = shows_ground(bands, valid)
    return np.where(shows[..., None], bands, 0).astype(np.float32), shows


def _summed(values: np.ndarray) -> np.ndarray:
    """Over each cell."""
    for axis in (0, 1):
        values = np.add.reduceat(values, np.arange(0, values.shape[axis], CELL), axis)
    return values
