"""Users' files are safe, a folder describes one winner, and its stores may be tampered with."""

import json
import os
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace

import numpy as np
import optuna
import pandas as pd
import pytest
import torch
import yaml
from samples import ROOT, inline_search, people, runs_of, study_of, toy

from gnnboost.analysis import analyze
from gnnboost.boosting import Ensemble
from gnnboost.data import InputError, load
from gnnboost.store.outputs import read_files
from gnnboost.store.tracking import session
from gnnboost.tuning import predict, train
from gnnboost.tuning.execution.resources import this_machine
from gnnboost.tuning.options import SearchOptions
from gnnboost.tuning.space.samplers import make_pruner

TINY = {"rounds": 1, "epochs": 3, "width": 8}
# The first trial learns nothing, so the second takes the lead from it.
TWO_WINNERS = {
    "architecture": "gcn", "booster": "independent", "rounds": 1, "epochs": 10, "width": 8,
    "learning_rate": [1e-6, 0.03], "start": [{"learning_rate": 1e-6}, {"learning_rate": 0.03}],
    "control_trials": 1, "blend": 1, "refit": False, "report": False,
}  # fmt: skip


@pytest.fixture(scope="module")
def trained_once(tmp_path_factory):
    train(toy("nodes"), out := tmp_path_factory.mktemp("trained"), seeds=2, report=True, **TINY)
    return out


@pytest.fixture
def trained(trained_once, tmp_path):
    return shutil.copytree(trained_once, tmp_path / "study")


@pytest.fixture
def released(tmp_path):
    shutil.unpack_archive(ROOT / "tests/formats/1.tar.xz", tmp_path, filter="data")
    return tmp_path / "study"


def shown(out):
    """All that a folder says about its result."""
    files = read_files(out)
    kept = {n: c for n, c in files.items() if n.startswith(("model/", "tables/", "sett", "rep"))}
    return kept, runs_of(out)[1][0].data.metrics


@pytest.mark.parametrize("name", ["report.html", "tables/models.csv", "tables"])
def test_analyze_overwrites_no_file_of_a_users(trained_once, tmp_path, monkeypatch, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=f"{name} would be overwritten"):
        analyze(trained_once, out=".", report=name == "report.html")
    assert read_files(tmp_path) == {name: b"mine"}


def test_analyze_repeats_and_removes_only_its_own_stale_files(trained_once, released, tmp_path):
    out = tmp_path / "analysis"
    analyze(released, out=out)
    shutil.copy(out / "tables/items-tables.csv", out / "tables/items-copy.csv")
    (out / "tables/models.csv").chmod(0o600)
    analyze(trained_once, out=out, report=False)
    assert {path.name for path in out.glob("tables/items*")} == {
        "items-copy.csv",
        "items-dataset.csv",
    }
    assert not (out / "report.html").exists()
    assert (out / "tables/models.csv").stat().st_mode & 0o777 == 0o600
    (out / "tables/models.md").write_text((out / "tables/models.md").read_text() + "My remarks.")
    with pytest.raises(InputError, match=r"models\.md would be overwritten"):
        analyze(trained_once, out=out, report=False)
    with pytest.raises(InputError, match="its own study's report"):
        analyze(trained_once, out=released, report=False)


def test_fewer_seeds_change_the_tables_the_report_and_the_scores_together(trained):
    result = train(toy("nodes"), trained, seeds=1, **TINY)
    files, scores = shown(trained)
    model = pd.read_csv(trained / "tables/models.csv").iloc[0]
    assert (model.seeds, model.test, scores["test"]) == (1, pytest.approx(result.test), result.test)
    assert b"over 2 seeds" not in files["report.html"]
    assert [f.read_bytes() for f in trained.glob("artifacts/*/*/report.html")] == [
        files["report.html"]
    ]
    assert "constant" in " ".join(result.verdict)


@pytest.mark.parametrize("change", ["column", "ids"])
def test_train_replaces_a_model_that_reads_the_data_otherwise_and_nothing_beside_it(
    tmp_path, change
):
    nodes, edges = people()
    train((nodes, edges), tmp_path, label_inputs=True, **TINY)
    (tmp_path / "model/notes.txt").write_text("mine")
    expected = predict(tmp_path, (nodes, edges)).drop(columns="id")
    if change == "column":
        nodes = nodes.rename(columns={"height": "stature"})
    else:
        nodes, edges = nodes.assign(id="x" + nodes.id), "x" + edges
    train((nodes, edges), tmp_path, label_inputs=True, **TINY)
    pd.testing.assert_frame_equal(predict(tmp_path, (nodes, edges)).drop(columns="id"), expected)
    assert (tmp_path / "model/notes.txt").read_text() == "mine"
    assert len(runs_of(tmp_path, "final")[1]) == 2


def test_an_interrupted_extension_leaves_the_old_winner_whole(tmp_path):
    def interrupt(progress):
        if progress.stage == "final" and progress.total and progress.done == progress.total - 1:
            raise KeyboardInterrupt

    first = inline_search(toy("nodes"), tmp_path, **TWO_WINNERS, trials=1, seeds=2)
    before = shown(tmp_path)
    with pytest.raises(KeyboardInterrupt):
        inline_search(toy("nodes"), tmp_path, **TWO_WINNERS, trials=2, seeds=2, progress=interrupt)
    assert analyze(tmp_path, report=False).tables["models"] == first.models
    assert shown(tmp_path) == before

    second = inline_search(toy("nodes"), tmp_path, **TWO_WINNERS, trials=2, seeds=0)
    files, scores = shown(tmp_path)
    assert yaml.safe_load(files["settings.yaml"])["learning_rate"] == 0.03
    assert Ensemble.load(tmp_path).score(toy("nodes")) == second.test == scores["test"] > first.test
    assert list(pd.read_csv(tmp_path / "tables/models.csv").model) == ["blend", "constant"]
    assert np.isnan(scores["test_features"])
    assert (second.controls, "constant" in " ".join(second.verdict)) == ({}, True)

    client, finals = runs_of(tmp_path, "final")
    for run in finals:  # as an interrupted extension left them in format 1
        client.delete_tag(run.info.run_id, "gnnboost.current")
    with pytest.raises(InputError, match="Run the search again"):
        analyze(tmp_path)


def test_runs_that_were_deleted_in_mlflow(tmp_path):
    options = {**TWO_WINNERS, "trials": 2, "seeds": 1}
    first = inline_search(toy("nodes"), tmp_path, **options)
    client, (parent, *runs) = runs_of(tmp_path)
    for run in runs:
        if run.data.tags.get("gnnboost.role", "winner") == "winner":
            client.delete_run(run.info.run_id)
    with pytest.raises(InputError, match="deleted in MLflow"):
        analyze(tmp_path)
    assert inline_search(toy("nodes"), tmp_path, **options).test == first.test
    with closing(sqlite3.connect(tmp_path / "mlflow.db")) as database, database:  # as `mlflow gc`
        database.execute("DELETE FROM runs WHERE lifecycle_stage = 'deleted'")
    assert inline_search(toy("nodes"), tmp_path, **options).test == first.test
    assert len(study_of(tmp_path).trials) == 2
    client.delete_run(parent.info.run_id)
    with pytest.raises(InputError, match=f"mlflow runs restore --run-id {parent.info.run_id}"):
        analyze(tmp_path)


def test_a_renamed_experiment_is_found_and_a_deleted_one_is_named(trained, tmp_path):
    runs_of(trained)[0].rename_experiment("1", "mine")
    moved = shutil.move(trained, tmp_path / "moved")
    train(toy("nodes"), moved, seeds=2, **TINY)
    client, runs = runs_of(moved)
    assert len(runs) == 4
    client.delete_experiment("1")
    for command in (lambda: analyze(moved), lambda: train(toy("nodes"), moved, **TINY)):
        with pytest.raises(InputError, match="mlflow experiments restore --experiment-id 1"):
            command()


def test_an_earlier_mlflows_database_is_upgraded_and_a_later_ones_is_named(trained):
    from alembic import command
    from mlflow.store.db.utils import _get_alembic_config

    command.downgrade(_get_alembic_config(f"sqlite:///{trained}/mlflow.db"), "-1")
    assert analyze(trained, report=False).tables["models"][0]["seeds"] == 2
    with closing(sqlite3.connect(trained / "mlflow.db")) as database, database:
        database.execute("UPDATE alembic_version SET version_num = 'future'")
    with pytest.raises(InputError, match="later MLflow"):
        analyze(trained)


def test_a_password_is_in_the_environment_only_while_its_server_is_in_use():
    with session("http://me:p%40ss@127.0.0.1:1"):
        assert os.environ["MLFLOW_TRACKING_PASSWORD"] == "p@ss"
    assert "MLFLOW_TRACKING_PASSWORD" not in os.environ


def test_a_study_keeps_the_reading_rules_that_it_began_with(released, trained_once):
    inline_search(
        released.parent / "tables",
        released,
        trials=3,
        seeds=0,
        rounds=[1, 2],
        width=4,
        epochs=10,
        report=False,
    )
    for out, rules in [(released, 1), (trained_once, 2)]:
        manifest = json.loads((out / "study.json").read_text())
        assert (manifest["format"], manifest["rules"]) == (2, rules)


def test_average_precision_is_not_continued_for_another_class(tmp_path):
    dataset = load(toy("nodes"), metric="average-precision")
    first, second = (replace(dataset, labels=replace(dataset.labels, positive=p)) for p in (0, 1))
    assert train(first, tmp_path, **TINY).positive == 0
    with pytest.raises(InputError, match=r"other positive \(0, and now 1\)"):
        train(second, tmp_path, **TINY)


@pytest.mark.parametrize("allocate", [torch.empty, np.empty])
def test_running_out_of_memory_is_one_message(cli, tmp_path, monkeypatch, allocate):
    monkeypatch.setattr(Ensemble, "staged_fit", lambda *_, **__: allocate(2**50))
    code, _, errors = cli("train", "--data", "demo", "--out", tmp_path)
    assert (code, "ran out of memory" in errors) == (2, True)


def test_a_cpu_quota_bounds_the_cores(monkeypatch):
    monkeypatch.setattr("joblib.externals.loky.backend.context._cpu_count_cgroup", lambda _: 1)
    assert this_machine().cpus == 1


@pytest.mark.parametrize("most_rounds", [4, 8])
def test_hyperband_spares_some_trials_that_halving_stops_and_the_same_ones_each_time(most_rounds):
    def stopped(name):
        study = optuna.create_study(pruner=make_pruner(SearchOptions(pruner=name), most_rounds))
        found = []
        for number in range(20):  # each is worse than the last, and as short as a default start
            (trial := study.ask()).report(number, 2)
            found.append(trial.should_prune())
            study.tell(trial, number)
        return found

    assert stopped("hyperband") == stopped("hyperband")
    assert 0 < sum(stopped("hyperband")) < sum(stopped("halving")) - 2
