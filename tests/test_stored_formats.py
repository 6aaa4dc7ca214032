"""What a released gnnboost stored must open, whole, in every later one.

Each numbered archive in `formats/` holds a finished `study`, its `tables` and its
`predictions.csv`. A `models` archive holds saved models, each with its outputs on a toy task.
Add one when a format's version changes, and never rewrite one.
"""

import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from samples import assert_whole, inline_search, runs_of, toy

from gnnboost.analysis import analyze
from gnnboost.boosting import Ensemble
from gnnboost.store.keys import run_key
from gnnboost.tuning import predict

FORMATS = Path(__file__).with_name("formats")


@pytest.mark.parametrize("archive", sorted(FORMATS.glob("[0-9]*.tar.xz")))
def test_a_released_study_predicts_is_analysed_and_extends(archive, tmp_path):
    import mlflow

    with tarfile.open(archive) as file:
        file.extractall(tmp_path, filter="data")
    study, tables = tmp_path / "study", tmp_path / "tables"
    expected = pd.read_csv(tmp_path / "predictions.csv", keep_default_na=False)
    served = mlflow.pyfunc.load_model(str(study / "model")).predict(tables)
    for found in (predict(study, tables), served):
        pd.testing.assert_frame_equal(found, expected, check_dtype=False, atol=1e-3)

    before = pd.read_csv(study / "tables" / "models.csv")
    assert [row["test"] for row in analyze(study).tables["models"]] == pytest.approx(
        list(before.test)
    )
    finished = {run.info.run_id for run in runs_of(study, "trial")[1]}
    inline_search(tables, study, trials=4, rounds=[1, 2], width=4, epochs=10)
    assert_whole(study, 4)
    assert len({run.info.run_id for run in runs_of(study, "trial")[1]} - finished) == 1


@pytest.mark.parametrize("archive", sorted(FORMATS.glob("models-*.tar.xz")))
def test_released_models_predict_the_same(archive, tmp_path):
    with tarfile.open(archive) as file:
        file.extractall(tmp_path, filter="data")
    expectations = list(tmp_path.glob("*/*.npy"))
    assert expectations
    for expected in expectations:
        found = Ensemble.load(expected.parent).outputs(toy(expected.stem))
        assert found == pytest.approx(np.load(expected), abs=1e-3)


def test_a_released_studys_final_runs_are_not_trained_again(tmp_path):
    with tarfile.open(FORMATS / "1.tar.xz") as file:
        file.extractall(tmp_path, filter="data")
    study = tmp_path / "study"
    before = {run.info.run_id: run.data.tags for run in runs_of(study, "final")[1]}
    seeds = sum(tags["gnnboost.role"] == "winner" for tags in before.values())
    same = {"trials": 3, "rounds": [1, 2], "width": 4, "epochs": 10, "control_trials": 1}
    inline_search(tmp_path / "tables", study, seeds=seeds, **same)
    new = [run for run in runs_of(study, "final")[1] if run.info.run_id not in before]
    assert not {run.data.tags["gnnboost.role"] for run in new} & {"winner", "features", "constant"}


def test_a_new_setting_changes_a_key_only_where_it_is_used():
    tags, params = {"gnnboost.kind": "final"}, {"width": "8"}
    assert run_key(tags, params | {"new": "0"}, {"new": 0}) == run_key(tags, params, {})
    assert run_key(tags, params | {"new": "1"}, {"new": 0}) != run_key(tags, params, {})
