"""Which items train a model, which validate it and which test it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .arrays import Array, digest
from .errors import InputError
from .labels import Labels

PARTS = ("train", "validation", "test")
_RATIOS = re.compile(r"(\d*\.?\d+)\s*[/,]\s*(\d*\.?\d+)\s*[/,]\s*(\d*\.?\d+)")
_PER_CLASS = re.compile(r"(\d+)(?:/(\d+))?-per-class")
_VALIDATION_PER_CLASS = 30
_VALIDATION_SHARE_IN_FOLDS = 0.125


@dataclass(frozen=True, eq=False)
class Split:
    """Item indices, ascending within each part."""

    train: Array
    validation: Array
    test: Array

    @classmethod
    def of(cls, *parts: Array) -> "Split":
        """From the three parts, each as indices or as a mask."""
        indices = (np.flatnonzero(p) if p.dtype == bool else np.sort(p.ravel()) for p in parts)
        return cls(*(part.astype(np.int64) for part in indices))

    @property
    def parts(self) -> dict[str, Array]:
        return dict(zip(PARTS, (self.train, self.validation, self.test), strict=True))

    @property
    def fingerprint(self) -> str:
        return digest(*self.parts.values())

    def labelled(self, labels: Labels) -> "Split":
        """The split without its unlabelled items. Refuses overlapping and empty parts."""
        joined = np.concatenate(list(self.parts.values()))
        if len(joined) and (joined.min() < 0 or joined.max() >= len(labels.values)):
            raise InputError(f"the split names an item outside 0 to {len(labels.values) - 1:,}.")
        if len(repeated := np.flatnonzero(np.bincount(joined) > 1)):
            holders = [name for name, part in self.parts.items() if repeated[0] in part]
            raise InputError(
                f"the split overlaps: item {repeated[0]} is listed more than once "
                f"({' and '.join(holders)})."
            )
        split = Split(*(part[labels.known[part]] for part in self.parts.values()))
        for name, part in split.parts.items():
            if len(part) == 0:
                raise InputError(f"the {name} part of the split has no labelled item.")
        return split


def names_a_recipe(text: str) -> bool:
    """Whether `choose_split` understands this text; if not, it may name a table's column."""
    return bool(text.isdigit() or _RATIOS.fullmatch(text) or _PER_CLASS.fullmatch(text))


def choose_split(recipe: str, own: Sequence[Split], labels: Labels, seed: int) -> Split:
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
        return Split.of(*_deal(items, labels, shares / shares.sum(), random))
    if match := _PER_CLASS.fullmatch(recipe):
        return _per_class(labels, int(match[1]), int(match[2] or _VALIDATION_PER_CLASS), random)
    raise InputError(
        f"'{recipe}' is not a split. Give ratios (60/20/20), a count (20-per-class), "
        "the number of one of the data's own splits, or a table's column."
    )


def cross_validation_folds(split: Split, labels: Labels, count: int, seed: int) -> list[Split]:
    """Cross-validation: every item of the split is tested once, in one of `count` folds."""
    random = np.random.default_rng(seed)
    items = np.sort(np.concatenate(list(split.parts.values())))
    shares = np.array([1 - _VALIDATION_SHARE_IN_FOLDS, _VALIDATION_SHARE_IN_FOLDS])
    return [
        Split.of(*_deal(np.setdiff1d(items, fold), labels, shares, random), fold)
        for fold in _folds(items, labels, count, random)
    ]


def validation_folds(split: Split, labels: Labels, count: int, seed: int) -> list[Split]:
    """Folds for a search: the test part stays out, and every other item validates once."""
    items = np.union1d(split.train, split.validation)
    folds = _folds(items, labels, count, np.random.default_rng(seed))
    return [Split.of(np.setdiff1d(items, fold), fold, split.test) for fold in folds]


def _folds(items: Array, labels: Labels, count: int, random: np.random.Generator) -> list[Array]:
    if not 2 <= count <= len(items):
        raise InputError(f"folds must be from 2 to the {len(items):,} labelled items, not {count}.")
    return _deal(items, labels, np.full(count, 1 / count), random)


def _deal(items: Array, labels: Labels, shares: Array, random: np.random.Generator) -> list[Array]:
    """Shuffled parts of the given shares, with each class spread over them in proportion."""
    items = random.permutation(items)
    if labels.task == "classification":
        classes = labels.values[items]
        # Each class is spaced evenly along one line, starting at 0 so that it reaches training.
        along = rank_in_class(classes) / np.bincount(classes)[classes]
        items = items[np.argsort(along, kind="stable")]
    return np.split(items, np.round(np.cumsum(shares)[:-1] * len(items)).astype(int))


def rank_in_class(classes: Array) -> Array:
    order = np.argsort(classes, kind="stable")
    ranks = np.empty(len(classes), np.int64)
    ranks[order] = np.arange(len(classes)) - np.searchsorted(classes[order], classes[order])
    return ranks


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
    return Split.of(*(items[part == index] for index in range(3)))
