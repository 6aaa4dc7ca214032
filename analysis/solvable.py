"""Solvable sets, as masks over the test items, and the measures between them.

A measure whose denominator is empty is None: undefined, which is not the same as 0.
"""

from fractions import Fraction
from math import comb

from ..data.arrays import Array

SIGNIFICANCE = Fraction(1, 1000)


def solving_threshold(seeds: int, classes: int) -> int | None:
    """The fewest correct predictions that reject guessing, or None if even all would not."""
    threshold, tail = None, 0
    for correct in range(seeds, 0, -1):
        tail += comb(seeds, correct) * (classes - 1) ** (seeds - correct)
        if Fraction(tail, classes**seeds) > SIGNIFICANCE:
            break
        threshold = correct
    return threshold


def seeds_needed(classes: int) -> int:
    return next(seeds for seeds in range(1, 11) if solving_threshold(seeds, classes))


def share_of(whole: Array, solved: Array) -> float | None:
    """The share of `whole` that is also in `solved`."""
    return float(solved[whole].mean()) if whole.any() else None


def jaccard(first: Array, second: Array) -> float | None:
    return share_of(first | second, first & second)


def gain_and_loss(plain: Array, boosted: Array) -> dict[str, float | None]:
    """The share of the plain model's unsolved items that boosting solves, and the reverse."""
    return {"gain": share_of(~plain, boosted), "loss": share_of(plain, ~boosted)}


def parts_measures(gnn: Array, features: Array, edges: Array) -> dict[str, float | None]:
    return {
        "features_and_edges": float((features & edges).mean()),
        "features_or_edges": float((features | edges).mean()),
        "kept_from_features": share_of(features, gnn),
        "kept_from_edges": share_of(edges, gnn),
        "beyond_the_parts": share_of(~(features | edges), gnn),
    }
