import base64
import re
import shutil
from importlib.metadata import version

import numpy as np
import pandas as pd
import pytest
from samples import people, runs_of, toy

from gnnboost.analysis import analyze
from gnnboost.data import InputError, load
from gnnboost.tuning import predict, train

TINY = {"rounds": 2, "epochs": 4, "width": 8}


def test_solvable_shares_are_those_of_the_logged_predictions(tmp_path):
    dataset = toy("nodes")
    train(dataset, tmp_path, seeds=10, **TINY)
    _, runs = runs_of(tmp_path, "final")
    files = [
        tmp_path / "artifacts" / run.info.run_id / "artifacts/predictions.parquet" for run in runs
    ]
    logged = pd.concat(map(pd.read_parquet, files[:10])).query("part == 'test'")
    correct = (logged.predicted == dataset.labels.values[logged.item]).groupby(logged.item).sum()
    model, constant = analyze(tmp_path).tables["models"]
    assert 0 < model["solvable"] == (correct == 10).mean() < model["test"]
    assert constant["solvable"] == constant["test"]
    items = pd.read_csv(tmp_path / "tables" / "items-dataset.csv", index_col="id")
    assert (items["model correct"] == correct).all()


@pytest.mark.parametrize(
    ("task", "seeds", "reason"),
    [("graphs", 2, "need at least 10 seeds"), ("regression", 1, "do not apply to regression"),
     ("multitask", 1, "do not apply to multitask")],
)  # fmt: skip
def test_it_says_why_there_are_no_solvable_sets(tmp_path, task, seeds, reason):
    train(toy(task), tmp_path, seeds=seeds, **TINY)
    findings = analyze(tmp_path)
    assert findings.tables["models"][0]["solvable"] is None
    assert reason in findings.verdict[-1]
    assert reason in findings.report.read_text()


def test_only_like_is_compared_with_like(tmp_path):
    studies = {
        "first": (toy("nodes"), 1),
        "alike": (toy("nodes"), 1),
        "data": (toy("graphs"), 1),
        "splits": (load(toy("nodes"), split="50/25/25"), 1),
        "numbers of seeds": (toy("nodes"), 2),
    }
    for name, (dataset, seeds) in studies.items():
        train(dataset, tmp_path / name, seeds=seeds, **TINY)
    both = analyze(tmp_path / "first", tmp_path / "alike", out=tmp_path, report=False)
    assert len(both.tables["models"]) == 4
    for name in list(studies)[2:]:
        with pytest.raises(InputError, match=f"different {name}"):
            analyze(tmp_path / "first", tmp_path / name, out=tmp_path)


def test_a_collapsed_model_is_flagged(tmp_path):
    nodes, edges = people()
    train((nodes[["id", "label"]], edges), tmp_path, architecture="features", **TINY)
    assert any("collapsed to a constant" in sentence for sentence in analyze(tmp_path).verdict)


def test_users_text_stays_text(tmp_path):
    nodes, edges = people()
    hostile = {"red": "=1+1", "blue": "<script>$\\x$|&"}
    data = nodes.assign(label=nodes.label.map(hostile)), edges
    train(data, tmp_path, seeds=10, report=True, rounds=1, epochs=3)
    page = (tmp_path / "report.html").read_text()
    pictures = "".join(base64.b64decode(p).decode() for p in re.findall(r"base64,([^\"]+)", page))
    assert "&lt;script&gt;$\\x$" in pictures
    assert "<script" not in page + pictures
    assert not re.search(r"(src|href)=\"(?!data:)", page)
    assert r"\<script\>$\\x$\|\&" in (tmp_path / "tables" / "by_class.md").read_text()
    assert r"\$\textbackslash{}x\$" in (tmp_path / "tables" / "by_class.tex").read_text()

    frame = predict(tmp_path, data, tmp_path / "p.csv")
    assert set(frame.prediction) == set(hostile.values())
    for file, column in [("p.csv", "prediction"), ("tables/by_class.csv", "class")]:
        assert set(pd.read_csv(tmp_path / file)[column]) == {"'=1+1", hostile["blue"]}


def test_a_copied_folder_uses_its_own_artifacts(tmp_path):
    train(toy("nodes"), tmp_path / "first", **TINY)
    expected = analyze(tmp_path / "first", report=False).tables
    mark = "" if version("sqlalchemy").startswith("2.0.") else "?"  # refused under 2.0
    moved = shutil.move(tmp_path / "first", tmp_path / f"a b{mark}é 5%")
    assert analyze(moved).tables == expected
    assert list(moved.glob("artifacts/*/artifacts/report.html"))
    assert not (tmp_path / "first").exists()


@pytest.mark.parametrize("metric", ["accuracy", "roc-auc"])
def test_a_class_that_only_the_test_part_has_is_counted_and_never_solved(tmp_path, metric):
    nodes, edges = people()
    nodes["split"] = np.resize(["train", "validation", "test"], len(nodes))
    nodes.loc[[2, 5], "label"] = "green"
    train(load((nodes, edges), metric=metric), tmp_path, seeds=10, rounds=1, epochs=2, width=8)
    findings = analyze(tmp_path)
    green = [row for row in findings.tables["by_class"] if row["class"] == "green"]
    assert [(row["items"], row["solvable"]) for row in green] == [(2, 0), (2, 0)]
    (row,) = findings.tables["differences"]
    assert row["low"] <= row["difference"] <= row["high"]
    assert "at least 10 of its 10 seeds" in findings.report.read_text()
