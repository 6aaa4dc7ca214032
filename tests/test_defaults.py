"""The default space, its starting points, and the measures and inputs that they rest on."""

from dataclasses import replace
from functools import partial

import networkx as nx
import numpy as np
import optuna
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from samples import SMILES, TASKS, toy

from gnnboost.boosting import Ensemble
from gnnboost.boosting.learners import kind_of, network_settings
from gnnboost.data import load
from gnnboost.data.homophily import homophily
from gnnboost.data.ramps import quantile_knots, ramps
from gnnboost.tuning.internals import suggest
from gnnboost.tuning.space.defaults import default_space, stretched
from gnnboost.tuning.space.space import Space
from gnnboost.tuning.space.starts import default_starts
from gnnboost.tuning.space.traits import Traits


def assert_starts_lie_in_the_space(dataset):
    entries = default_space(Traits(dataset), 600)
    space = Space(entries)
    space.check(dataset, here=True)
    assert {"rounds", "dropout", "cheb_order", "width"} <= space.distributions.keys()
    for point in default_starts(Traits(dataset)):
        held = space.drawn_part(point)
        yield space.draw(lambda name, _, held=held: held[name])  # raises if any is left to chance


@pytest.mark.parametrize("task", TASKS)
def test_every_start_is_a_whole_point_that_trains(task):
    for settings in assert_starts_lie_in_the_space(toy(task)):
        (stage,) = Ensemble(settings, rounds=1, epochs=2, tree_count=5).staged_fit(toy(task))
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


def test_given_epochs_keep_early_stopping():
    assert "patience" not in default_space(Traits(toy("graphs")), given={"epochs": 5})


@pytest.mark.parametrize("task", TASKS)
def test_the_first_starts_hold_every_kind_and_each_kind_gets_its_own_rounds(task):
    starts = list(assert_starts_lie_in_the_space(toy(task)))
    kinds = {kind_of(name).name for each in starts[:4] for name in each.architectures}
    assert {"network", "trees", "kernel"} <= kinds
    assert len({each.model_dump_json() for each in starts}) == len(starts)
    for each in starts:
        if each.booster == "alternating" or each.architecture in ("trees", "kernel"):
            assert each.rounds == len(each.architectures)


@pytest.mark.parametrize(
    "given", [{"architecture": "gcn"}, {"architecture": "trees"}, {"booster": "samme-r"}]
)
def test_a_user_who_chooses_the_learner_or_booster_gets_no_other_kind(given):
    traits = Traits(toy("nodes"))
    space = Space(default_space(traits, given=given) | given)
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    drawn = [space.draw(partial(suggest, study.ask())) for _ in range(30)]
    kinds = {kind_of(name).name for each in drawn for name in each.architectures}
    assert kinds == {"trees" if "trees" in given.values() else "network"}
    assert (max(each.rounds for each in drawn) == 1) == (kinds == {"trees"})


def test_a_search_too_short_to_describe_its_molecules_keeps_to_networks():
    traits = Traits(load(pd.DataFrame({"smiles": SMILES, "y": np.arange(len(SMILES)) / 7})))
    assert [Space(default_space(traits, time)).summarises for time in (0.1, 10)] == [False, True]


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


def test_a_large_graph_gets_sampled_networks_and_trees_only_if_it_can_afford_them(monkeypatch):
    monkeypatch.setattr(network_settings, "_MOST_WHOLE_NODES", 100)
    traits = Traits(toy("nodes"))
    assert "trees" in default_space(traits, 600)["architecture"]
    space = Space(default_space(traits, 0.01))
    assert space.distributions["architecture"].choices == ("sage-mean", "gcn")
    starts = space.drawn_parts(default_starts(traits))
    drawn = [space.draw(lambda name, _, at=start: at[name]) for start in starts[:2]]
    assert [each.for_dataset(traits.dataset).fan_out for each in drawn] == [10, 10]
