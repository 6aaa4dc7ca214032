"""Whether an edge list means its edges to have a direction."""

import numpy as np

from .edge_values import EdgeValues

_MIRRORED_SHARE, _RARE_SHARE = 0.99, 0.05
# Not source and target, or from and to, which head undirected lists just as often.
_ROLES = (
    ("payer", "payee"), ("send", "rec"), ("orig", "dest"), ("orig", "benef"), ("buyer", "seller"),
    ("debtor", "creditor"), ("lender", "borrower"), ("caller", "callee"), ("citing", "cited"),
    ("follower", "followe"), ("parent", "child"), ("exporter", "importer"),
    ("customer", "merchant"), ("supplier", "customer"),
)  # fmt: skip


def names_roles(source: str, target: str) -> bool:
    """Whether the columns of an edge's ends are named for two roles, such as payer and payee."""
    ends = source.casefold(), target.casefold()
    return any(a in x and b in y for a, b in _ROLES for x, y in (ends, ends[::-1]))


def shows_direction(listed: EdgeValues) -> bool:
    """Whether some pairs are listed both ways, though not nearly all, or not with equal values.

    An undirected graph is written with each pair one way round, or with each pair both ways.
    """
    there, back = listed.counts.reshape(-1, 2).T > 0
    pairs, both_ways = np.count_nonzero(there | back), np.count_nonzero(there & back)
    if not listed.features.count and both_ways < _RARE_SHARE * pairs:
        # A bare list that names a few pairs twice by accident turns about half of those round.
        same_way = np.count_nonzero(listed.counts > 1)
        if same_way and abs(both_ways - same_way) <= 2.5 * (both_ways + same_way) ** 0.5:
            return False
    return bool(both_ways and listed.mirrored.sum() < _MIRRORED_SHARE * pairs)
