"""Which items train a model, which validate it and which test it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .arrays import Array, digest
from .errors import InputError
from .groups import deal, rank_in_class
from .labels import Labels

DEFAULT_SHARES = {"node": (60, 20, 20), "graph": (80, 10, 10)}
PARTS = ("train", "validation", "test")
ALL = "all"  # the recipe for each of the data's own splits
_RATIOS = re.compile(r"(\d*\.?\d+)\s*[/,]\s*(\d*\.?\d+)\s*[/,]\s*(\d*\.?\d+)")
_PER_CLASS = re.compile(r"(\d+)(?:/(\d+))?-per-class")
_VALIDATION_PER_CLASS = 30


@dataclass(frozen=True, eq=False)
class Split:
    """Item indices, ascending within each part."""

    train: Array
    validation: Array
    test: Array
    drawn: bool = False  # by gnnboost, as opposed to given with the data

    @classmethod
    def of(cls, *parts: Array, drawn: bool = False) -> "Split":
        """From the three parts, each as indices or as a mask."""
        indices = (np.flatnonzero(p) if p.dtype == bool else np.sort(p.ravel()) for p in parts)
        train, validation, test = (part.astype(np.int64) for part in indices)
        return cls(train, validation, test, drawn)

    @property
    def parts(self) -> dict[str, Array]:
        return dict(zip(PARTS, (self.train, self.validation, self.test), strict=True))

    @property
    def items(self) -> Array:
        return np.concatenate([self.train, self.validation, self.test])

    @property
    def fingerprint(self) -> str:
        return digest(*self.parts.values())

    def labelled(self, labels: Labels) -> "Split":
        """The split without its unlabelled items. Refuses overlapping and empty parts."""
        joined = self.items
        if len(joined) and (joined.min() < 0 or joined.max() >= len(labels.values)):
            raise InputError(f"the split names an item outside 0 to {len(labels.values) - 1:,}.")
        if len(repeated := np.flatnonzero(np.bincount(joined) > 1)):
            holders = [name for name, part in self.parts.items() if repeated[0] in part]
            raise InputError(
                f"the split overlaps: item {repeated[0]} is listed more than once "
                f"({' and '.join(holders)})."
            )
        train, validation, test = (part[labels.known[part]] for part in self.parts.values())
        split = Split(train, validation, test, self.drawn)
        for name, part in split.parts.items():
            if len(part) == 0:
                raise InputError(f"the {name} part of the split has no labelled item.")
        return split


def names_a_recipe(text: str) -> bool:
    """Whether `choose_split` understands this text; if not, it may name a table's column."""
    return bool(
        text == ALL or text.isdigit() or _RATIOS.fullmatch(text) or _PER_CLASS.fullmatch(text)
    )


def choose_split(
    recipe: str, own: Sequence[Split], labels: Labels, seed: int, groups: Array | None = None
) -> Split:
    """The split that `recipe` names: `2` of the dataset's own, `60/20/20` or `20-per-class`."""
    random = np.random.default_rng(seed)
    items = np.flatnonzero(labels.known)
    if recipe.isdigit():
        if int(recipe) >= len(own):
            raise InputError(
                f"there is no split {recipe}: this data has {len(own)} of its own, counted from 0."
            )
        return own[int(recipe)]
    if match := _RATIOS.fullmatch(recipe):
        shares = np.array(match.groups(), float)
        if not np.isclose(shares.sum(), [1, 100]).any():
            raise InputError(f"the parts of split {recipe} must add up to 100 or to 1.")
        return Split.of(*deal(items, labels, groups, shares / shares.sum(), random), drawn=True)
    if match := _PER_CLASS.fullmatch(recipe):
        counts = int(match[1]), int(match[2] or _VALIDATION_PER_CLASS)
        return _without_parted(_per_class(labels, *counts, random), groups)
    raise InputError(
        f"'{recipe}' is not a split. Give ratios (60/20/20), a count (20-per-class), "
        "the number of one of the data's own splits, or a table's column."
    )


def by_time(times: Array, labels: Labels, shares: Sequence[float]) -> Split:
    """The earliest items train and the latest test. Items of one moment share a part."""
    dated = labels.known & ~np.isnan(times)
    moments, counts = np.unique(times[dated], return_counts=True)
    if len(moments) < len(PARTS):
        raise InputError("a split by time needs labelled items at three or more different times.")
    reached = np.cumsum(counts) / counts.sum()
    first, second = (
        int(np.abs(reached - end).argmin()) for end in np.cumsum(shares)[:2] / sum(shares)
    )
    first = min(first, len(moments) - 3)
    second = min(max(second, first + 1), len(moments) - 2)
    part = np.digitize(times, moments[[first, second]], right=True)
    return Split.of(*(dated & (part == index) for index in range(3)), drawn=True)


def _without_parted(split: Split, groups: Array | None) -> Split:
    """The split without the items whose group is in an earlier part."""
    if groups is None:
        return split
    parts = [split.train]
    for part in (split.validation, split.test):
        parts.append(part[~np.isin(groups[part], groups[np.concatenate(parts)])])
    return Split.of(*parts, drawn=split.drawn)


def _per_class(labels: Labels, train: int, validation: int, random: np.random.Generator) -> Split:
    if labels.task != "classification":
        raise InputError(f"a count for each class needs classes, and this is {labels.task}.")
    items = random.permutation(np.flatnonzero(labels.known))
    counts = np.bincount(labels.values[items])
    if counts.min() <= train + validation:
        raise InputError(
            f"class {labels.names[counts.argmin()]!r} has {counts.min()} items: too few for "
            f"{train} to train, {validation} to validate and the rest to test. "
            "Write both counts as in 5/10-per-class."
        )
    part = np.digitize(rank_in_class(labels.values[items]), [train, train + validation])
    return Split.of(*(items[part == index] for index in range(3)), drawn=True)
