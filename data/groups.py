"""Deals items into parts, stratified by class, without parting the items of a group."""

from collections.abc import Sequence

import numpy as np
import scipy.sparse as sp

from .arrays import Array
from .labels import Labels


def group_codes(keys: Sequence[object] | Array) -> Array:
    """A number for each distinct key, in order of first appearance."""
    numbers: dict[object, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.int64)


def joined_groups(groupings: Sequence[Array]) -> Array | None:
    """The finest groups that part none of these. An item numbered -1 is in no group."""
    if not groupings:
        return None
    from scipy.sparse.csgraph import connected_components

    items = np.arange(len(groupings[0]))
    firsts = []
    for codes in groupings:
        _, first, inverse = np.unique(codes, return_index=True, return_inverse=True)
        firsts.append(np.where(codes < 0, items, first[inverse]))
    ends = np.tile(items, len(firsts)), np.concatenate(firsts)
    links = sp.coo_array((np.ones(len(ends[0]), bool), ends), shape=(len(items),) * 2)
    return np.asarray(connected_components(links, directed=False)[1])


def deal(
    items: Array, labels: Labels, groups: Array | None, shares: Array, random: np.random.Generator
) -> list[Array]:
    """Shuffled parts of the given shares, with each class spread over them in proportion."""
    items = random.permutation(items)
    classes = labels.values[items] if labels.task == "classification" else np.zeros_like(items)
    if groups is not None and len(np.unique(groups[items])) < len(items):
        part_of = _parts_of_groups(group_codes(groups[items].tolist()), classes, shares)
        return [items[part_of == part] for part in range(len(shares))]
    # Each class is spaced evenly along one line, starting at 0 so that it reaches training.
    along = rank_in_class(classes) / np.bincount(classes)[classes]
    items = items[np.argsort(along, kind="stable")]
    return np.split(items, np.round(np.cumsum(shares)[:-1] * len(items)).astype(int))


def rank_in_class(classes: Array) -> Array:
    order = np.argsort(classes, kind="stable")
    ranks = np.empty(len(classes), np.int64)
    ranks[order] = np.arange(len(classes)) - np.searchsorted(classes[order], classes[order])
    return ranks


def _parts_of_groups(groups: Array, classes: Array, shares: Array) -> Array:
    """Each group joins the part that it leaves least full of its classes, the large ones first."""
    counts = sp.coo_array((np.ones(len(groups)), (groups, classes))).tocsr()
    sizes, wanted = np.bincount(groups), np.outer(np.bincount(classes), shares) + 1e-9
    # Small groups keep their random order, or the smaller parts would get single items only.
    large = np.where(sizes > shares[shares > 0].min() * len(groups) / 10, sizes, 0)
    held, parts = np.zeros_like(wanted), np.empty(len(sizes), np.int64)
    for group in np.argsort(-large, kind="stable").tolist():
        entries = slice(counts.indptr[group], counts.indptr[group + 1])
        own, amounts = counts.indices[entries], counts.data[entries]
        part = (amounts @ ((held[own] + amounts[:, None] / 2) / wanted[own])).argmin()
        held[own, part] += amounts
        parts[group] = part
    return np.asarray(parts[groups])
