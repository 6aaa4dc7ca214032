import inspect
import json
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from samples import ROOT, people, runs_of, write_tables

from gnnboost.boosting import Ensemble, Settings
from gnnboost.data import catalogue
from gnnboost.tuning import search, train
from gnnboost.tuning.options import Request, SearchOptions, TrainOptions, read_file
from gnnboost.tuning.space.space import Space

TINY = ["--set", "rounds=2", "epochs=4", "width=8"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--set", "droput=0.5"], "no setting 'droput'. Did you mean 'dropout'?"),
        (["--set", "architecture=[gcn,sage]"], "no architecture 'sage'"),
        (["--set", "booster=samme.r"], "Did you mean 'samme-r'?"),
        (["--set", "width={low: 64, high: 16}"], "range for width is empty"),
        (["--set", "width=[]"], "choices for width is empty"),
        (["--set", "dropout={low: 0, high: 1.5}"], "dropout cannot be 1.5"),
        (["--set", "rounds={low: 1.5, high: 3}"], "whole numbers"),
        (["--set", "weight_decay={low: 0, high: 1, log: true}"], "low above 0"),
        (["--set", "width=1000000"], "width cannot be 1,000,000"),
        (["--set", "start=[{width: 7}]"], "starting point has width 7"),
        (["--set", "architecture=nowhere:Net"], "cannot be imported"),
        (["--set", "width"], "KEY=VALUE"),
        (["--data", "no/such/folder"], "no/such/folder: no such file or folder"),
        (["--time", "soon"], "write it as 90s"),
        (["--trails", "3"], "did you mean --trials?"),
        (["--metric", "rmse"], "not a metric for classification"),
        (["--cpus-per-trial", "4096"], "Lower --cpus-per-trial"),
        (["--address", "ray://127.0.0.1:1"], "not through Ray Client"),
        (["--tracking-uri", "mlruns"], "--tracking-uri takes an address"),
        (["--tracking-uri", "file:///mlruns"], "--tracking-uri takes an address"),
        (["--storage", "study.db"], "--storage takes an address"),
        (["--set", "rules=1"], "no setting 'rules'"),
        (["missing.yaml"], "missing.yaml: No such file"),
        pytest.param(
            ["--gpus-per-trial", "0.25"],
            "0 GPU. Lower --gpus-per-trial",
            marks=pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU"),
        ),
    ],
)
def test_mistakes_fail_in_one_message_before_anything_starts(cli, tmp_path, arguments, message):
    code, output, errors = cli("search", "--data", "demo", "--out", tmp_path / "out", *arguments)
    assert (code, output, errors.count("\n")) == (2, "", 1)
    assert message in errors
    assert not (tmp_path / "out").exists()


def test_init_writes_a_file_that_is_valid_also_with_every_line_switched_on(cli, tmp_path):
    file = tmp_path / "search.yaml"
    assert cli("init", file)[0] == 0
    assert cli("init", file)[0] == 2
    file.write_text(re.sub(r"(?m)^# (\w+: |  - )", r"\1", file.read_text()))
    values = read_file(file)
    del values["data"]
    request = Request.of(SearchOptions, values)
    assert request.options.time == 600
    assert Space(request.settings).distributions["learning_rate"].low == 1e-3


@pytest.mark.parametrize(
    "name", ["cora", "citeseer", "amazon-photo", "coauthor-cs", "tolokers", "molesol"]
)
def test_a_shipped_winner_names_its_data_and_leaves_nothing_to_the_defaults(name):
    values = read_file(ROOT / "examples" / f"{name}.yaml")
    assert catalogue.find(values.pop("data"))
    assert Settings.of(values).in_effect() == values


@pytest.mark.parametrize(("command", "kind"), [(search, SearchOptions), (train, TrainOptions)])
def test_each_option_is_a_keyword_with_its_default_and_a_line_in_the_docstring(command, kind):
    parameters = inspect.signature(command).parameters
    for name, field in kind.model_fields.items():
        assert parameters[name].default == field.default
        assert f" {name}: " in command.__doc__


def test_a_setting_given_twice_in_a_file_is_named(cli, tmp_path):
    (tmp_path / "twice.yaml").write_text("width: 8\nrounds: 2\nwidth: 16\n")
    assert "line 3: 'width' is set twice" in cli("train", tmp_path / "twice.yaml")[2]


def test_train_resumes_adds_seeds_and_refuses_to_overwrite(cli, tmp_path):
    command = ["train", "--data", "demo", "--out", tmp_path, "--json", *TINY]
    first = json.loads(cli(*command)[1])
    assert first["epochs"] == 8
    assert json.loads(cli(*command)[1]) == first
    assert json.loads(cli(*command, "--seeds", 2)[1])["epochs"] == 16
    assert len(runs_of(tmp_path, "final")[1]) == 3  # two seeds and the constant
    code, _, errors = cli(*command, "--set", "width=9")
    assert (code, "other width (8, and now 9)" in errors) == (2, True)
    assert runs_of(tmp_path, "train")[1][0].info.status == "FINISHED"
    assert Ensemble.load(tmp_path).settings.width == 8


def test_folds_test_every_item_once(cli, tmp_path):
    assert (
        cli("train", "--data", "demo", "--out", tmp_path, "--folds", 3, "--report", *TINY)[0] == 0
    )
    ids = pd.read_csv(tmp_path / "tables" / "items-demo.csv").id
    assert len(ids) == ids.nunique() == 900


def test_a_diverging_training_ends_with_a_message(cli, tmp_path):
    code, _, errors = cli(
        "train", "--data", "demo", "--out", tmp_path, "--set", "learning_rate=1e9"
    )
    assert (code, "diverged" in errors) == (1, True)
    assert [run.info.status for run in runs_of(tmp_path)[1]] == ["FAILED", "FAILED"]


def test_users_files_are_not_overwritten(cli, tmp_path):
    folder = write_tables(tmp_path / "people", *people())
    (folder / "report.html").write_text("mine")
    assert "would be overwritten" in cli("train", "--data", folder, "--out", folder, *TINY)[2]
    assert cli("train", "--data", folder, "--out", tmp_path / "out", *TINY)[0] == 0
    assert cli("predict", tmp_path / "out", "--data", folder, "--to", folder / "nodes.csv")[0] == 2


def test_a_new_process_predicts_the_same_without_ray_and_so_does_mlflow(cli, tmp_path):
    import mlflow

    nodes, edges = people()
    cli(
        "train",
        "--data",
        write_tables(tmp_path / "a", nodes, edges),
        "--out",
        tmp_path / "out",
        *TINY,
    )
    expected = Ensemble.load(tmp_path / "out").predict_proba((nodes, edges))
    unlabelled = write_tables(tmp_path / "b", nodes.drop(columns="label"), edges, sep=";")
    arguments = ["predict", str(tmp_path / "out"), "--data", str(unlabelled), "--to", "p.csv"]
    code = (
        "import sys, torch; sys.modules.update(ray=None, optuna=None, mlflow=None); "
        "torch.set_num_threads(1); "
        f"from gnnboost.cli import main; sys.exit(main({arguments}))"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    written = pd.read_csv(tmp_path / "p.csv", keep_default_na=False)
    assert list(written) == ["id", "prediction", "probability_blue", "probability_red", "name"]
    assert written.id.tolist() == nodes.id.tolist()
    np.testing.assert_array_equal(written.iloc[:, 2:4], expected)

    parent = runs_of(tmp_path / "out", "train")[1][0]
    for address in (str(tmp_path / "out" / "model"), f"{parent.info.artifact_uri}/model"):
        served = mlflow.pyfunc.load_model(address).predict({"nodes": nodes, "edges": edges})
        np.testing.assert_array_equal(served.iloc[:, 2:4], expected)


def test_a_sweep_starts_at_the_test_score_and_refuses_another_split(cli, tmp_path):
    data = ["--data", "demo", "--split", "50/25/25", "--json"]
    settings = ["--set", "rounds=1", "epochs=40", "width=16"]
    trained = json.loads(cli("train", "--out", tmp_path, *data, *settings)[1])
    whole, bare = json.loads(cli("sweep", tmp_path, *data, "--shares", "0,1")[1])["points"]
    assert whole["test"] == trained["test"] > bare["test"] + 0.1
    assert "another split" in cli("sweep", tmp_path, *data, "--split-seed", 1)[2]


@pytest.mark.slow
def test_the_tutorial_runs_as_written(tmp_path):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs" / "tutorial.md").read_text(), re.DOTALL)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    script = f'PATH="{sys.prefix}/bin:$PATH"\n' + "".join(blocks)
    done = subprocess.run(["bash", "-ec", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    predictions = pd.read_csv(tmp_path / "predictions.csv", index_col="id")
    known = pd.read_csv(tmp_path / "bank" / "accounts.csv", index_col="account").mule.dropna()
    assert len(predictions) > len(known)
    assert predictions.probability_yes[known.index].groupby(known).mean().diff().iloc[1] > 0.3
    assert "amount" in done.stdout.rpartition("AC00002")[2]
