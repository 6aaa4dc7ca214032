"""What a released gnnboost stored must open, whole, in every later one.

Each numbered archive in `formats/` holds a finished `study`, its `tables` and its
`predictions.csv`. A `models` archive holds saved models, each with its outputs on a toy task.
Add one when a format's version changes, and never rewrite one.
"""

import json
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from samples import assert_whole, runs_of, toy

from gnnboost.analysis import analyze
from gnnboost.boosting import Ensemble, Settings
from gnnboost.tuning import predict, search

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
    search(tables, study, trials=4, seeds=0, rounds=[1, 2], width=4, epochs=10, report=False)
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


def test_settings_that_format_1_lacked_leave_its_runs_keys_as_they_were():
    with tarfile.open(FORMATS / "1.tar.xz") as file:
        stored = json.load(file.extractfile("study/model/model.json"))["settings"]
    assert Settings.of(stored).identity() == stored
    assert Settings.of(stored).but(teleport=0.2).identity() != stored
