"""The default sampler, on made-up scores and costs, and stopping a poor network early."""

import math
import shutil
from functools import partial

import numpy as np
import optuna
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from optuna.distributions import FloatDistribution, IntDistribution
from samples import QUICK, assert_whole, inline_search, runs_of, study_of, toy
from sklearn.metrics import log_loss

from gnnboost.boosting.blend import Blender
from gnnboost.tuning.internals import contains, suggest
from gnnboost.tuning.space import moves
from gnnboost.tuning.space.frugal import FrugalSampler
from gnnboost.tuning.space.space import Space
from gnnboost.tuning.space.surrogate import Tried

SPACE = {
    "architecture": ["gcn", "gin"],
    "dropout": {"low": 0.0, "high": 0.8},
    "width": {"low": 16, "high": 256, "step": 16},
}


def proposals(judge, entries=SPACE, count=30, seed=0):
    """`judge` gives a point's score, gain and seconds."""
    space, tried = Space(entries), []
    study = optuna.create_study(sampler=FrugalSampler(space, lambda: tried, seed))
    for _ in range(count):
        space.draw(partial(suggest, trial := study.ask()))
        score, gain, seconds = judge(trial.params)
        tried.append(Tried(trial.params, score, gain, 0.0, seconds))
        study.tell(trial, 0.0)
    return [each.point for each in tried]


def later(name, points):
    return np.array([point[name] for point in points[10:]])


def test_it_closes_in_on_a_good_value():
    points = proposals(lambda p: (*[-abs(p["dropout"] - 0.2)] * 2, 1.0))
    assert np.median(abs(later("dropout", points) - 0.2)) < 0.1  # at random, 0.2


def test_it_grows_a_learner_only_where_the_score_asks_for_that():
    def width(slope):
        def judge(point):
            score = slope * point["width"] / 256 - abs(point["dropout"] - 0.2)
            return score, score, point["width"] ** 2

        return np.median(later("width", proposals(judge)))

    assert width(0) < 64 < width(5)


def test_it_leaves_a_region_that_fails():
    def judge(point):
        score = -math.inf if point["architecture"] == "gin" else -abs(point["dropout"] - 0.2)
        return score, score, None

    assert np.mean(later("architecture", proposals(judge)) == "gin") < 0.2


@pytest.mark.parametrize("useful", ["gcn", "gin"])
def test_between_equal_scores_it_seeks_what_adds_to_the_blend(useful):
    points = proposals(lambda p: (0.0, p["architecture"] == useful, 1.0))
    assert np.mean(later("architecture", points) == useful) > 0.7


def test_it_repeats_no_point_while_others_are_left():
    entries = {"architecture": ["gcn", "gin"], "layers": [1, 2, 3], "width": [8, 16]}
    points = proposals(lambda p: (p["layers"], 0.0, None), entries, count=16)
    assert len({str(sorted(point.items())) for point in points}) == 12


@settings(derandomize=True, max_examples=50)
@given(st.integers(1, 9), st.integers(0, 9), st.integers(1, 4), st.integers(0, 99))
def test_a_move_stays_in_its_range_and_on_its_steps(low, steps, step, seed):
    random, high = np.random.default_rng(seed), low + steps * step
    for numbers in (
        IntDistribution(low, high, step=step),
        IntDistribution(low, high, log=True),
        FloatDistribution(low / 10, high / 10, log=True),
        FloatDistribution(low / 10, high / 10, step=step / 10),
    ):
        first = moves.anywhere(numbers, random)
        assert contains(numbers, first)
        assert contains(numbers, moves.near(numbers, first, random))


def test_a_gain_is_the_fall_in_log_loss_from_joining_the_others():
    dataset, items = toy("nodes"), np.arange(240)
    outputs = np.random.default_rng(0).dirichlet([3, 3], size=(3, 240))
    blender, loss = Blender(dataset, items), partial(log_loss, dataset.labels.values)
    errors = np.array([blender.errors(each) for each in outputs])
    others = [outputs[1], outputs[0], 0.75 * outputs[0] + 0.25 * outputs[1]]
    falls = [loss(o) - loss(0.7 * o + 0.3 * own) for o, own in zip(others, outputs, strict=True)]
    assert blender.gains(errors, np.array([0.75, 0.25, 0])) == pytest.approx(falls, abs=1e-3)


@pytest.mark.slow
def test_a_search_repeats_and_goes_on_without_its_kept_models(tmp_path):
    networks = QUICK | {"architecture": ["gcn", "cheb"], "start": [], "trials": 7}
    for name in "ab":
        inline_search(toy("regression"), tmp_path / name, **networks)
    first, second = ([t.params for t in study_of(tmp_path / name).trials] for name in "ab")
    assert first == second
    shutil.rmtree(tmp_path / "a/.candidates")  # so that no trial's gain is known
    inline_search(toy("regression"), tmp_path / "a", **networks | {"trials": 8})
    assert_whole(tmp_path / "a", 8)


@pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")
@pytest.mark.parametrize(
    ("pruner", "stopped"), [("median", True), ("none", False), (optuna.pruners.NopPruner(), False)]
)
def test_a_poor_network_is_stopped_early_unless_it_was_asked_for(tmp_path, pruner, stopped):
    fixed = {"architecture": "gcn", "booster": "independent", "rounds": 1, "width": 8}
    fixed |= {"epochs": 40, "patience": 0, "learning_rate": [0.03, 1e-7], "pruner": pruner}
    start = [{"learning_rate": 0.03, "layers": layers} for layers in (2, 3, 4)]
    poor = optuna.samplers.PartialFixedSampler(
        {"learning_rate": 1e-7}, optuna.samplers.RandomSampler(0)
    )
    start.append({"learning_rate": 1e-7})
    inline_search(toy("nodes"), tmp_path, **fixed, start=start, sampler=poor, trials=5)
    *asked, drawn = sorted(runs_of(tmp_path, "trial")[1], key=lambda run: run.info.run_name)
    assert [run.data.metrics["epochs"] for run in asked] == [40] * 4
    assert (drawn.data.metrics["epochs"] < 40) == stopped
    assert ("after epoch" in drawn.data.tags["gnnboost.reason"]) == stopped
    assert study_of(tmp_path).trials[4].state.name == ("PRUNED" if stopped else "COMPLETE")
