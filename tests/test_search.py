"""Whole searches, with real Ray, Optuna and MLflow."""

import os
import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import optuna
import pandas as pd
import pytest
from samples import (
    GNNBOOST,
    QUICK,
    QUICK_FLAGS,
    assert_whole,
    gnnboost,
    runs_of,
    study_of,
    toy,
    write_digits,
)

from gnnboost.analysis import analyze
from gnnboost.boosting import Ensemble, Settings
from gnnboost.data import InputError, catalogue, generated
from gnnboost.tuning import TrainingError, cluster, experiment, search, sweep
from gnnboost.tuning.default_space import default_space
from gnnboost.tuning.space import Space
from gnnboost.tuning.traits import Traits


@pytest.fixture(scope="module")
def ray():
    """One private Ray for this module's searches, since starting it is most of their time."""
    with cluster.connected("local", []):
        yield


def predictions_of(out, run):
    return pd.read_parquet(out / "artifacts" / run.info.run_id / "artifacts/predictions.parquet")


def test_the_default_space_and_its_conditions():
    space, study = Space(default_space(Traits(toy("nodes")))), optuna.create_study()
    for _ in range(30):
        settings = space.draw((trial := study.ask())._suggest)
        assert {"rounds", "dropout", "edge_dropout", "width"} <= trial.params.keys()
        assert ("cheb_order" in trial.params) == (settings.architecture == "cheb")
        assert ("shrinkage" in trial.params) == (settings.booster != "independent")


def test_a_search_from_the_command_line_its_extension_and_its_refusals(tmp_path):
    (tmp_path / "models.py").write_text("raise SystemExit('the user has a models.py')")
    (tmp_path / "data").mkdir()
    out = tmp_path / "out"
    command = ["search", "--out", out, *QUICK_FLAGS, "booster=samme-r", "--control-trials", 2]
    result = gnnboost(*command, "--trials", 4, "--seeds", 2, cwd=tmp_path)
    assert_whole(out, 4)
    assert list(result["controls"]) == ["single", "independent", "features", "edges", "constant"]
    assert sum(result["trials"].values()) == 4
    best = study_of(out).best_trial
    assert best.params.items() <= result["best"].items()
    assert Ensemble.load(out).settings == Settings.of(best.user_attrs["settings"])
    assert "The search" in (out / "report.html").read_text()
    client, runs = runs_of(out, "trial")
    assert not any("test" in run.data.metrics for run in runs)
    curve = client.get_metric_history(best.user_attrs["mlflow_run_id"], "validation")
    assert {point.step: point.value for point in curve} == best.intermediate_values

    before = study_of(out).trials
    moved = shutil.move(out, tmp_path / "moved")
    same = {**QUICK, "booster": "samme-r", "control_trials": 2, "seeds": 2}
    for changes, named in [
        ({"split_seed": 1}, "other split"),
        ({"metric": "balanced-accuracy"}, "other metric"),
        ({"width": 9}, "differs in width"),
        ({"data": toy("nodes")}, "other data"),
    ]:
        with pytest.raises(InputError, match=named):
            search(**{"data": "demo", "out": moved, **same, **changes})
    gnnboost(*command, "--out", moved, "--trials", 7, "--seeds", 2)
    assert_whole(moved, 7)
    trials = study_of(moved).trials
    assert trials[:4] == before
    assert len({str(trial.params) for trial in trials}) == 7


@pytest.mark.skipif(not shutil.which("strace"), reason="strace is not installed")
def test_a_local_search_stays_on_loopback_and_out_of_the_home(tmp_path):
    (tmp_path / "home").mkdir()
    (long := tmp_path / ("too-long-for-a-socket" * 4)).mkdir()
    trace = [
        "strace",
        "-f",
        "--seccomp-bpf",
        "-qq",
        "-e",
        "trace=connect,bind,sendto,sendmsg,sendmmsg",
    ]
    command = [*GNNBOOST, "search", "--out", "out", *QUICK_FLAGS, "--trials", "2", "--seeds", "0"]
    plain = {"HOME": str(tmp_path / "home"), "PATH": "/usr/bin:/bin", "TMPDIR": str(long)}
    plain["PYTHONPATH"] = os.environ.get("PYTHONPATH", "")
    subprocess.run([*trace, "-o", "trace", *command], cwd=tmp_path, env=plain, check=True)
    text = (tmp_path / "trace").read_text()
    addresses = set(re.findall(r'inet_(?:addr\(|pton\(AF_INET6, )"([^"]+)"', text))
    assert "127.0.0.1" in " ".join(addresses)
    assert addresses <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
    assert "htons(53)" not in text
    assert {path.name for path in (tmp_path / "home").iterdir()} <= {".cache", ".config"}


def test_test_labels_change_no_prediction_and_no_choice(ray, tmp_path):
    dataset = toy("nodes")
    flipped = dataset.labels.values.copy()
    flipped[dataset.split.test] ^= 1
    versions = {"a": dataset, "b": replace(dataset, labels=replace(dataset.labels, values=flipped))}
    options = {"trials": 11, "concurrency": 1, "seeds": 1, "control_trials": 2, "report": False}
    first, second = (search(d, tmp_path / n, **QUICK, **options) for n, d in versions.items())
    assert first.best == second.best
    assert first.test == pytest.approx(1 - second.test)
    for one, other in zip(*(runs_of(tmp_path / name)[1][1:] for name in versions), strict=True):
        assert one.data.params == other.data.params
        assert predictions_of(tmp_path / "a", one).equals(predictions_of(tmp_path / "b", other))


def test_pruning_and_a_winning_prefix(ray, tmp_path):
    # Unshrunk gradient steps from overfitted learners make the ensemble worse round by round.
    settings = {"booster": "gradient", "shrinkage": 1, "patience": 0, "epochs": 60, "dropout": 0}
    settings |= {"architecture": "features", "learning_rate": 0.03, "weight_decay": 0}
    start = [{"rounds": 8, "width": width} for width in (128, 112, 96, 80, 64, 48, 32, 16)]
    options = {"trials": 9, "concurrency": 1, "seeds": 0, "pruner": "halving", "report": False}
    result = search(toy("regression"), tmp_path, **settings, **options, start=start)
    assert_whole(tmp_path, 9)
    study = study_of(tmp_path)
    assert result.trials["pruned"] > 0
    assert study.best_value == min(v for t in study.trials for v in t.intermediate_values.values())
    assert result.best["rounds"] == study.best_params["rounds"] < 8
    assert len(Ensemble.load(tmp_path).learners) == result.best["rounds"]
    run = runs_of(tmp_path, "trial")[1][-1]
    logged = predictions_of(tmp_path, run).query("part == 'validation'")
    errors = logged.output_0 - toy("regression").labels.values[logged.item, 0]
    assert np.sqrt((errors**2).mean()) == pytest.approx(study.best_value, rel=1e-4)


def test_a_leader_is_confirmed_on_more_seeds_and_scores_their_mean(ray, tmp_path):
    dataset = toy("regression")
    options = {"trials": 7, "confirm_seeds": 2, "seeds": 0, "concurrency": 1, "report": False}
    search(dataset, tmp_path, **QUICK, **options)
    assert_whole(tmp_path, 7)
    study, leader = study_of(tmp_path), np.inf
    for trial in study.get_trials(states=[optuna.trial.TrialState.COMPLETE]):
        if "prefix_of" not in trial.user_attrs:
            would_lead = min(trial.intermediate_values.values()) < leader
            assert ("confirmed" in trial.user_attrs) == would_lead
        leader = min(leader, trial.value)
    settings = study.best_trial.user_attrs["settings"]
    scores = [
        Ensemble(**settings, seed=s).fit(dataset).score(dataset, "validation") for s in range(3)
    ]
    assert study.best_value == pytest.approx(np.mean(scores), rel=1e-4)
    run = runs_of(tmp_path)[0].get_run(study.best_trial.user_attrs["mlflow_run_id"])
    assert set(predictions_of(tmp_path, run).seed) == {0, 1, 2}


def test_two_objectives_with_folds_and_several_seeds(ray, tmp_path):
    options = {"objective": "score-and-cost", "sampler": "nsga2", "folds": 2, "trial_seeds": 2}
    result = search(toy("graphs"), tmp_path, **QUICK, **options, trials=5, seeds=0, report=False)
    front = study_of(tmp_path).best_trials
    assert {point["trial"] for point in result.pareto} == {trial.number for trial in front}
    assert result.best_trial == result.pareto[-1]["trial"]
    logged = predictions_of(tmp_path, runs_of(tmp_path, "trial")[1][0]).query(
        "part == 'validation'"
    )
    assert (logged.groupby("item").size() == 2).all()
    assert not set(logged.item) & set(toy("graphs").split.test)


@pytest.mark.parametrize(
    ("sampler", "pruner"),
    [("qmc", "hyperband"), pytest.param("gp", "none", marks=pytest.mark.slow)],
)
def test_other_samplers_and_pruners(ray, tmp_path, sampler, pruner):
    options = {"sampler": sampler, "pruner": pruner, "trials": 12, "seeds": 0, "report": False}
    search(toy("multitask"), tmp_path, **QUICK, **options)
    assert_whole(tmp_path, 12)


def test_time_bounds_the_trials_over_all_launches(ray, tmp_path):
    settings = {"epochs": [3, 10**8], "patience": 0, "schedule": "constant", "rounds": 1}
    options = {"time": "3s", "seeds": 0, "concurrency": 1, "report": False, "stop_on": "loss"}
    start = [{"epochs": 3}, {"epochs": 10**8}]
    first = search(toy("nodes"), tmp_path, **settings, **options, start=start)
    assert (first.trials["complete"], first.trials["failed"]) == (1, 0)
    assert search(toy("nodes"), tmp_path, **settings, **options).trials == first.trials


def test_late_in_a_timed_search_the_leader_is_given_more_rounds(ray, tmp_path):
    settings = {"booster": "independent", "rounds": [1, 3], "width": 8, "epochs": 5}
    options = {"seeds": 0, "concurrency": 1, "report": False}
    search(toy("regression"), tmp_path, **settings, **options, start=[{"rounds": 1}], trials=1)
    study_of(tmp_path).set_user_attr("search_seconds", 997)
    search(toy("regression"), tmp_path, **settings, **options, time=1005)
    first, second = study_of(tmp_path).trials[:2]
    assert second.params == first.params | {"rounds": 3}


def test_a_diverging_trial_fails_alone_and_all_failing_stops_the_search(ray, tmp_path):
    options = {**QUICK, "seeds": 0, "report": False, "trials": 2, "layers": 3, "concurrency": 1}
    with pytest.raises(TrainingError, match=r"4 trials in a row failed.*diverged"):
        search(toy("nodes"), tmp_path, **options, learning_rate=1e12)
    start = [{"learning_rate": 1e12}, {"learning_rate": 0.01}]
    result = search(toy("nodes"), tmp_path, **options, learning_rate=[0.01, 1e12], start=start)
    assert result.best["learning_rate"] == 0.01
    assert_whole(tmp_path, 2)
    failed = [trial for trial in study_of(tmp_path).trials if trial.state.name == "FAIL"]
    assert len(failed) >= 5
    assert all(t.values is None and "diverged" in t.user_attrs["reason"] for t in failed)


def test_an_experiment_narrows_resumes_and_gives_a_verdict(ray, tmp_path):
    (tmp_path / "grid.yaml").write_text(
        "datasets: {demo: , halved: {data: demo, split: 50/25/25}}\n"
        "architectures: [gcn, features, edges]\n"
        "configurations: {single: {booster: independent, rounds: 1},\n"
        "  independent: {booster: independent}, boosted: {booster: samme-r}}\n"
        "rounds: 2\nwidth: 8\n"
    )
    out, options = tmp_path / "out", {"epochs": 2, "report": False}
    experiment(tmp_path / "grid.yaml", out, seeds=7, only=["demo", "gcn"], **options)
    before = {run.info.run_id for run in runs_of(out, "final")[1]}
    assert len(before) == 3 * 7 + 1
    findings = analyze(out)
    assert [row["model"] for row in findings.tables["boosting"]] == [
        "gcn/independent",
        "gcn/boosted",
    ]
    assert "one learner" in findings.verdict[0]

    result = experiment(tmp_path / "grid.yaml", out, seeds=1, only=["single", "boosted"], **options)
    assert len(result.models) == 2 * (3 * 2 + 1)
    assert re.match(r"Against one learner, boosted was better in \d.* of 6 ", result.verdict[0])
    assert len({run.info.run_id for run in runs_of(out, "final")[1]} - before) == 14 - 3


@pytest.mark.parametrize(
    ("preset", "only", "weights"),
    [
        ("thesis", ["mutag", "gcn", "single"], 562),
        ("chebnet", ["cluster", "4-layers"], 102_535),
        # An embedding, five layers of three terms with their norms, and the head.
        ("chebnet", ["ogbg-molpcba"], 2 * 300 + 5 * (3 * 300**2 + 900) + 45_150 + 11_325 + 152),
        ("transferability", ["cheb"], 352 + 16_050 + (16 * 50 + 1) * 512 + 513 * 2),
    ],
)
def test_a_preset_builds_its_papers_network(preset, only, weights, shared, tmp_path, monkeypatch):
    def first_job(plan, materials, *_):
        job = next(plan).job
        model = Ensemble(**job.settings | {"epochs": 1}).fit(materials[job.material].dataset)
        raise InputError(sum(each.numel() for each in model.learners[0].module.parameters()))

    monkeypatch.setattr("gnnboost.tuning.tune_runner.run_on_ray", first_job)
    monkeypatch.setitem(catalogue.GENERATED, "cluster", lambda: generated.cluster((4, 2, 2)))
    images = write_digits(tmp_path / "digits")
    sources = {"thesis": {}, "chebnet": {"ogbg-molpcba": images}}.get(
        preset, {"mnist-images": images}
    )
    lattice = {"images": "lattice"} if "ogbg-molpcba" in only else {}
    with pytest.raises(InputError, match=f"^{weights}$"):
        experiment(
            preset, tmp_path / "out", only=only, data_folder=str(shared), sources=sources, **lattice
        )


def test_the_verdict_says_when_self_training_may_be_the_cause(ray, tmp_path):
    (tmp_path / "grid.yaml").write_text(
        "datasets: {demo: }\nrounds: 2\nwidth: 8\nepochs: 3\nseeds: 1\nreport: false\n"
        "configurations: {taught: {self_training: 1}, independent: {booster: independent}}\n"
    )
    for changes, expected in [({}, "may come from that"), ({"self_training": 1}, "So did the")]:
        result = experiment(tmp_path / "grid.yaml", tmp_path / "out", **changes)
        assert expected in " ".join(result.verdict)


def test_an_experiment_sweeps_the_edges_as_the_command_does(ray, tmp_path):
    (tmp_path / "grid.yaml").write_text(
        "datasets: {demo: {configurations: {one: {rounds: 1}, two: {architecture: gcn}}}, x: }\n"
        "sweep: [0, 0.5]\nwidth: 8\nepochs: 20\nseeds: 1\n"
    )
    experiment(tmp_path / "grid.yaml", tmp_path / "out", only=["one", "two"])
    found = pd.read_csv(tmp_path / "out" / "tables" / "edges_removed.csv")
    Ensemble(rounds=1, width=8, epochs=20).fit("demo").save(tmp_path / "model")
    expected = sweep(tmp_path / "model", "demo", shares=[0, 0.5], repeats=1)["points"]
    assert list(found.model) == ["two"] * 2 + ["cheb/one"] * 2
    assert list(found.test[2:]) == pytest.approx([point["test"] for point in expected])
    assert "With edges removed" in (tmp_path / "out" / "report.html").read_text()
    with pytest.raises(InputError, match="no dataset 'dmeo'"):
        experiment(tmp_path / "grid.yaml", tmp_path / "out", sources={"dmeo": "x"})
