import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from gnnboost.analysis.solvable import gain_and_loss, jaccard, parts_measures, solving_threshold


@pytest.mark.parametrize(
    ("classes", "needed"), [(2, 10), (3, 9), (5, 7), (6, 7), (7, 7), (8, 6), (9, 6), (10, 6)]
)
def test_thresholds_for_ten_seeds(classes, needed):
    assert solving_threshold(10, classes) == needed


@given(st.integers(1, 40), st.integers(2, 50))
def test_thresholds_match_scipys_exact_test(seeds, classes):
    def rejects(correct):
        return binomtest(correct, seeds, 1 / classes, alternative="greater").pvalue <= 0.001 + 1e-12

    assert solving_threshold(seeds, classes) == next(filter(rejects, range(seeds + 1)), None)


def mask(members):
    return np.isin(np.arange(10), list(members))


def test_a_case_worked_out():
    gnn, features, edges = mask({0, 1, 2, 3, 4, 8}), mask({0, 1, 5, 6}), mask({1, 2})
    assert parts_measures(gnn, features, edges) == {
        "features_and_edges": 0.1,
        "features_or_edges": 0.5,
        "kept_from_features": 0.5,
        "kept_from_edges": 1.0,
        "beyond_the_parts": 0.6,
    }
    assert gain_and_loss(features, gnn) == pytest.approx({"gain": 4 / 6, "loss": 0.5})
    assert jaccard(gnn, features) == 0.25


@given(*[st.sets(st.integers(0, 9))] * 3)
def test_measures_match_set_arithmetic(gnn, features, edges):
    def ratio(part, whole):
        return len(part) / len(whole) if whole else None

    items = set(range(10))
    rest = items - features - edges
    assert list(parts_measures(mask(gnn), mask(features), mask(edges)).values()) == [
        ratio(features & edges, items),
        ratio(features | edges, items),
        ratio(gnn & features, features),
        ratio(gnn & edges, edges),
        ratio(gnn & rest, rest),
    ]
    assert gain_and_loss(mask(edges), mask(gnn)) == {
        "gain": ratio(gnn - edges, items - edges),
        "loss": ratio(edges - gnn, edges),
    }
    assert jaccard(mask(gnn), mask(edges)) == ratio(gnn & edges, gnn | edges)
