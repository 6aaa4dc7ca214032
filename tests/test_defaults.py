"""The default space, its starting points, and the measures and inputs that they rest on."""

from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from samples import TASKS, toy

from gnnboost.boosting import Ensemble
from gnnboost.data import load
from gnnboost.data.homophily import homophily
from gnnboost.data.ramps import quantile_knots, ramps
from gnnboost.tuning.space.defaults import default_space, stretched
from gnnboost.tuning.space.space import Space
from gnnboost.tuning.space.starts import default_starts
from gnnboost.tuning.space.traits import Traits


def assert_starts_lie_in_the_space(dataset):
    entries = default_space(Traits(dataset), 600)
    space = Space(entries)
    space.check(dataset, here=True)
    assert {"rounds", "dropout", "cheb_order", "width"} <= space.distributions.keys()
    for point in default_starts(Traits(dataset), entries["rounds"]["high"]):
        held = space.drawn_part(point)
        yield space.draw(lambda name, _, held=held: held[name])  # raises if any is left to chance


@pytest.mark.parametrize("task", TASKS)
def test_every_start_is_a_whole_point_that_trains(task):
    for settings in assert_starts_lie_in_the_space(toy(task)):
        (stage,) = Ensemble(settings, rounds=1, epochs=2).staged_fit(toy(task))
        assert np.isfinite(stage.validation)


@pytest.mark.parametrize(
    ("file", "smooths", "guesses"),
    [("cora", True, True), ("amazon_photo.npz", True, False), ("tolokers.npz", False, False),
     ("chameleon_filtered.npz", False, False), ("MUTAG.zip", False, False)],
)  # fmt: skip
def test_the_space_follows_homophily_and_labels_but_no_name(shared, file, smooths, guesses):
    dataset = load(shared / file)
    space = default_space(Traits(dataset))
    assert ("appnp" in space["architecture"], "self_training" in space) == (smooths, guesses)
    assert default_space(Traits(replace(dataset, name="other"))) == space
    assert len(list(assert_starts_lie_in_the_space(dataset))) >= 4


def test_a_short_time_means_fewer_epochs_and_rounds_and_given_epochs_keep_early_stopping():
    long, short = (default_space(Traits(toy("graphs")), seconds) for seconds in (600, 0.5))
    assert short["epochs"] < long["epochs"]
    assert short["rounds"]["high"] < long["rounds"]["high"]
    assert "patience" not in default_space(Traits(toy("graphs")), given=["epochs"])


def test_default_ranges_reach_a_users_starting_point():
    point = {"learning_rate": 1e-3, "rounds": 12}
    assert Space(stretched(default_space(Traits(toy("nodes"))), [point])).drawn_part(point) == point


def test_homophily_is_networkxs_assortativity_without_the_test_nodes():
    dataset = replace(toy("nodes"), labels=replace(toy("nodes").labels, values=np.arange(240) % 3))
    graph = nx.from_scipy_sparse_array(dataset.edges.matrix())
    nx.set_node_attributes(graph, dict(enumerate(dataset.labels.values)), "label")
    graph.remove_nodes_from(dataset.split.test)
    assert homophily(dataset) == pytest.approx(
        nx.attribute_assortativity_coefficient(graph, "label")
    )
    assert (homophily(toy("nodes")), homophily(toy("graphs"))) == (1, None)


@given(arrays(np.float32, (20, 3), elements=st.sampled_from([np.nan, 0, 0.5, 1, 3, -7, 1000])))
def test_ramps_lose_nothing_of_the_values_that_they_were_fitted_to(values):
    knots = [quantile_knots(column) for column in values.T]
    blocks = np.split(ramps(values, knots), np.cumsum([len(each) - 1 for each in knots])[:-1], 1)
    for column, block, own in zip(values.T, blocks, knots, strict=True):
        known = ~np.isnan(column)
        assert (own[0] + block @ np.diff(own))[known] == pytest.approx(column[known], abs=1e-3)
        assert not block[~known].any()
