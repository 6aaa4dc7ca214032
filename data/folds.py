"""Folds for cross-validation. Each function gives the dataset with its folds as its `splits`."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from .arrays import Array
from .chemistry import parse_smiles, scaffolds_of
from .dataset import Dataset
from .errors import InputError
from .groups import deal, group_codes, joined_groups
from .splits import Split

_VALIDATION_SHARE = 0.125
_MOST_PARTED_SHARE = 0.02  # a published scaffold split differs a little from today's RDKit's
_FEWEST_GROUPS = 10


def training_folds(dataset: Dataset, count: int, seed: int) -> Dataset:
    """Every item of the split is tested once, in one of `count` folds."""
    random, groups = np.random.default_rng(seed), _groups(dataset)
    items, labels = np.sort(dataset.split.items), replace(dataset.labels, only_tested=0)
    shares = np.array([1 - _VALIDATION_SHARE, _VALIDATION_SHARE])
    folds = [
        Split.of(*deal(np.setdiff1d(items, fold), labels, groups, shares, random), fold)
        for fold in _folds(dataset, items, groups, count, random)
    ]
    return _with_folds(replace(dataset, labels=labels), folds)


def search_folds(dataset: Dataset, count: int, seed: int) -> Dataset:
    """The test part stays out, and every other item validates once.

    No fold trains on more items than the winner will, or its settings would suit other data.
    """
    random, split, folds = np.random.default_rng(seed), dataset.split, []
    items = np.union1d(split.train, split.validation)
    for fold in _folds(dataset, items, _groups(dataset), count, random):
        train = np.setdiff1d(items, fold)
        if len(train) > len(split.train) and dataset.options.rules > 1:
            share = len(split.train) / len(train)
            train = deal(train, dataset.labels, None, np.array([share, 1 - share]), random)[0]
        folds.append(Split.of(train, fold, split.test))
    return _with_folds(dataset, folds)


def _with_folds(dataset: Dataset, folds: list[Split]) -> Dataset:
    return replace(dataset, splits=tuple(dataset.with_split(fold).split for fold in folds))


def _folds(
    dataset: Dataset, items: Array, groups: Array | None, count: int, random: np.random.Generator
) -> list[Array]:
    most = len(items) if groups is None else len(np.unique(groups[items]))
    if not 2 <= count <= most:
        units = "labelled items" if most == len(items) else "groups that stay together"
        raise InputError(f"folds must be from 2 to the {most:,} {units}, not {count}.")
    return deal(items, dataset.labels, groups, np.full(count, 1 / count), random)


def _groups(dataset: Dataset) -> Array | None:
    """Folds keep together what the dataset's own split does."""
    if dataset.options.rules == 1:
        return None
    kept = [each for each in _groupings(dataset) if _kept_together(each, dataset.split)]
    return joined_groups(kept if dataset.groups is None else [dataset.groups, *kept])


def _groupings(dataset: Dataset) -> Iterator[Array]:
    if dataset.smiles is not None:
        yield group_codes(scaffolds_of(parse_smiles(dataset.smiles)))
    if dataset.level == "node":
        yield dataset.edges.graph_of_node
    for column in dataset.features.categorical:
        codes = dataset.of_items(column.codes)
        if codes is not None and len(column.values) >= _FEWEST_GROUPS:
            yield codes


def _kept_together(groups: Array, split: Split) -> bool:
    """Whether the groups in one part of the split are, nearly all, in no other."""
    held_out = np.append(split.validation, split.test)
    codes = groups[held_out]
    parted = np.isin(codes, groups[split.train]) & (codes >= 0)
    return bool(parted.mean() <= _MOST_PARTED_SHARE)
