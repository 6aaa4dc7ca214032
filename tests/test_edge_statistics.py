"""Each node's edge statistics, against pandas."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import random_edges

from gnnboost.boosting.training.edge_dropout import cut_edges
from gnnboost.data import Carried, Features, clean_edges
from gnnboost.data.edge_statistics import edge_statistics, edge_sums


@given(st.integers(0, 999), st.booleans(), st.sampled_from([0, 0.5, 1]))
def test_statistics_are_those_of_the_edges_that_remain(seed, directed, share):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.integers(9, size=(30, 2)), columns=["out ", "in "])
    table = table[table["out "] != table["in "]]
    table["x"] = np.where(random.random(len(table)) < 0.2, np.nan, random.normal(size=len(table)))
    table["y"] = np.arange(len(table))
    carried = Carried(Features.of(len(table), table[["y", "x"]].values, "yx"), directed=directed)
    edges, _ = clean_edges(table["out "].values, table["in "].values, np.array([10]), carried)
    edges = cut_edges(edges, share, seed)
    sums = edge_sums(edges, table[["y"]].values)
    table = table[edges.matrix().toarray()[table["out "], table["in "]]]

    found = edge_statistics(edges, ["x"])
    found = pd.DataFrame(found.numeric, columns=found.names)
    ways = {way: table.set_index(way) for way in ("in ", "out ")}
    for way, rows in (ways if directed else {"": pd.concat(ways.values())}).items():
        x = rows.x.groupby(level=0)
        expected = {"count": x.size(), "x sum": x.sum(), "x mean": x.mean(), "x sd": x.std(ddof=0)}
        expected = pd.DataFrame(expected | {"x min": x.min(), "x max": x.max()}).reindex(range(10))
        for name, column in expected.fillna({"count": 0, "x sum": 0}).items():
            assert found.pop(way + name).values == pytest.approx(column, abs=1e-5, nan_ok=True)
        assert (sums[way][:, 0] == np.bincount(rows.index, rows.y, 10)).all()
    assert found.columns.empty


def test_a_plain_graph_has_only_its_degrees():
    edges = random_edges([9, 1, 5], 0.4)
    assert (edge_statistics(edges).numeric == edges.degrees[:, None]).all()
