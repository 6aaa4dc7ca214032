"""`time` bounds a whole search. Here it is counted in epochs, on a clock that they alone move."""

import os
import time

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from samples import assert_whole, inline_search, runs_of, study_of, toy

from gnnboost.analysis import analyze
from gnnboost.boosting import Ensemble
from gnnboost.tuning import options, search
from gnnboost.tuning.execution import cluster, jobs
from gnnboost.tuning.stages.timetable import Costs, refit_seconds, seeds_seconds

NETWORKS = {"architecture": "gcn", "booster": "independent", "width": 8, "control_trials": 2}
TEN_EPOCHS = NETWORKS | {"epochs": 10, "patience": 0, "rounds": 2, "tree_count": 10}


@pytest.fixture
def clock(monkeypatch):
    def read():
        return read.now

    def tick(timer, tick=jobs._Timer.tick):
        read.now += read.epoch
        return tick(timer)

    read.now, read.epoch = 1.0, 1.0
    monkeypatch.setattr(jobs._Timer, "tick", tick)
    return read


def seeds_of(result):
    return {row["model"]: row["seeds"] for row in result.models if row["model"] != "constant"}


@pytest.mark.parametrize("epoch", [1, 4])
def test_a_slow_machine_gets_fewer_epochs_and_still_ends_on_time_with_a_refit(
    tmp_path, clock, epoch
):
    clock.epoch = epoch
    result = inline_search(toy("graphs"), tmp_path, **NETWORKS, time=200, clock=clock, seeds=None)
    assert 160 < clock() < 216
    assert result.refitted
    assert result.trials["complete"] >= 2
    assert len(Ensemble.load(tmp_path).learners) == sum(each["rounds"] for each in result.blend)
    for run in runs_of(tmp_path, "trial")[1]:
        assert run.data.metrics["epochs"] * epoch < 200 / 3


def test_time_that_cuts_the_first_trial_short_leaves_its_rounds_as_the_model(tmp_path, clock):
    settings = TEN_EPOCHS | {"rounds": 50, "refit": False}
    result = inline_search(toy("nodes"), tmp_path, **settings, time=32, clock=clock)
    assert result.trials["complete"] == 1
    assert result.best["rounds"] == len(Ensemble.load(tmp_path).learners) == 3


def test_the_clock_carries_over_launches(tmp_path, clock):
    def interrupt(progress):
        if progress.done == 2:
            raise KeyboardInterrupt

    same = {**TEN_EPOCHS, "time": 100, "clock": clock, "refit": False, "pruner": "none"}
    with pytest.raises(KeyboardInterrupt):
        inline_search(toy("nodes"), tmp_path, **same, progress=interrupt)
    clock.now += 10**6
    assert inline_search(toy("nodes"), tmp_path, **same).trials["complete"] == 5
    assert inline_search(toy("nodes"), tmp_path, **same).trials["complete"] == 5
    assert inline_search(toy("nodes"), tmp_path, **same | {"time": 140}).trials["complete"] == 7
    assert_whole(tmp_path, 7)


def test_seeds_that_do_not_fit_are_named_and_asking_for_them_completes_them(tmp_path, clock):
    same = {**TEN_EPOCHS, "time": 300, "clock": clock, "refit": False, "report": True}
    first = inline_search(toy("nodes"), tmp_path, **same | {"rounds": 1}, trials=18, seeds=None)
    seeds = seeds_of(first)["winner"]
    assert clock() < 312
    assert 0 < seeds < 10
    said = f"no time for {10 - seeds} of the 10 seeds"
    assert said in " ".join(first.verdict)
    assert said in (tmp_path / "report.html").read_text()

    same |= {"rounds": 1, "trials": 18, "report": False}
    second = inline_search(toy("nodes"), tmp_path, **same, seeds=10)
    assert (second.trials, second.test) == (first.trials, first.test)
    assert set(seeds_of(second).values()) == {1, 10}
    third = inline_search(toy("nodes"), tmp_path, **same, seeds=None)
    assert third.models == second.models
    assert "no time" not in " ".join(analyze(tmp_path, report=False).verdict)


def test_ten_seeds_run_where_they_fit(tmp_path, clock):
    settings = NETWORKS | {"epochs": 2, "patience": 0, "rounds": 1, "tree_count": 10, "trials": 3}
    result = inline_search(toy("nodes"), tmp_path, **settings, time=300, clock=clock, seeds=None)
    assert set(seeds_of(result).values()) == {1, 10}
    assert "no time" not in " ".join(result.verdict)


def test_there_is_a_model_from_the_first_round_on_and_ctrl_c_leaves_the_blend(
    tmp_path, clock, monkeypatch
):
    def tick(timer, tick=jobs._Timer.tick):
        if clock() == 15:  # in the first trial's second round
            seen.append(len(Ensemble.load(tmp_path).learners))
        if clock() == 65:
            raise KeyboardInterrupt
        return tick(timer)

    seen, same = [], {**TEN_EPOCHS, "refit": False, "clock": clock, "trials": 9}
    monkeypatch.setattr(jobs._Timer, "tick", tick)
    with pytest.raises(KeyboardInterrupt):
        inline_search(toy("regression"), tmp_path, **same)
    assert seen == [1]
    left = Ensemble.load(tmp_path).score(toy("regression"))
    whole = inline_search(toy("regression"), tmp_path, **same | {"trials": 3})
    assert left == pytest.approx(whole.test, rel=1e-4)


def test_reading_that_outlasts_the_time_is_said_at_once_and_a_model_follows(tmp_path, monkeypatch):
    def slow_load(data, **_):
        while not notes:
            time.sleep(0.01)
        return data

    notes = []
    monkeypatch.setattr(options, "load", slow_load)
    result = inline_search(toy("nodes"), tmp_path, **NETWORKS, time=0.05, progress=notes.append)
    assert "takes longer than --time" in notes[0].note
    assert Ensemble.load(tmp_path).score(toy("nodes")) == result.test


def test_on_ray_a_worker_that_never_looks_at_the_clock_is_abandoned(tmp_path):
    class Stuck(torch.nn.Linear):
        def __init__(self, inputs, outputs, stuck=False):
            super().__init__(inputs, outputs)
            time.sleep(10**4 * stuck)

        def forward(self, x, edge_index):
            return super().forward(x)

    same = {"architecture": Stuck, "stuck": [False, True], "rounds": 1, "epochs": 1, "seeds": 0}
    same |= {"start": [{"stuck": False}, {"stuck": True}], "refit": False, "report": False}
    inline_search(toy("nodes"), tmp_path, **same, trials=1)
    study_of(tmp_path).set_user_attr("search_seconds", 0)
    with cluster.connected("local", []):
        result = search(toy("nodes"), tmp_path, **same, time=8, concurrency=1)
    assert (result.trials["complete"], result.trials["interrupted"]) == (1, 1)
    assert_whole(tmp_path, 1)


@pytest.mark.slow
def test_on_ray_a_worker_that_waits_between_stages_is_not_started_again(tmp_path):
    folder = tmp_path / "workers"
    folder.mkdir()

    class Noting(torch.nn.Linear):
        def __init__(self, inputs, outputs):
            super().__init__(inputs, outputs)
            (folder / str(os.getpid())).touch()
            time.sleep(0.3)

        def forward(self, x, edge_index):
            return super().forward(x)

    quick = {"booster": "independent", "rounds": 1, "epochs": 1, "tree_count": 1, "report": False}
    quick |= {"trials": 2, "seeds": 4, "control_trials": 2, "refit": True, "concurrency": 2}
    search(toy("nodes"), tmp_path / "out", architecture=Noting, gpus_per_trial=0, **quick)
    assert 1 <= len({path.name for path in folder.iterdir()} - {str(os.getpid())}) <= 2


SECONDS = st.floats(0, 1000)


@given(st.lists(SECONDS, max_size=8), SECONDS, SECONDS, st.integers(1, 64), st.floats(1, 10**4))
def test_what_follows_the_trials_keeps_a_bounded_share_of_the_time(
    refits, seed, trees, workers, limit
):
    assert 0 <= refit_seconds(refits, workers, limit) <= 0.53 * limit
    for asked in (False, True):
        kept = seeds_seconds(Costs(refits, seed, seed, trees), 10, workers, limit, asked=asked)
        assert 0 <= kept <= limit / 3 + 1e-9
