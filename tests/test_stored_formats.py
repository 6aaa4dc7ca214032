"""What a released gnnboost stored must open, whole, in every later one.

Each archive in `formats/` holds a finished `study`, its `tables` and its `predictions.csv`.
Add one when a format's version changes, and never rewrite one.
"""

import tarfile
from pathlib import Path

import pandas as pd
import pytest
from samples import assert_whole, runs_of

from gnnboost.analysis import analyze
from gnnboost.tuning import predict, search


@pytest.mark.parametrize("archive", sorted(Path(__file__).with_name("formats").glob("*.tar.xz")))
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
