"""What comes with a prediction: thresholds, intervals, the user's own columns and reasons."""

import json

import numpy as np
import pandas as pd
import pytest
from samples import inline_search, people, toy, write_tables
from sklearn.metrics import f1_score

from gnnboost.analysis import analyze
from gnnboost.boosting import Ensemble
from gnnboost.data import InputError, load
from gnnboost.tuning import explain, predict, train


def accounts(count=1500):
    """Fraud shows in what an account pays out, and `size` follows `income` with some noise."""
    random = np.random.default_rng(0)
    fraud, income = random.random(count) < 0.1, random.normal(size=count)
    columns = {
        "id": [f"a{n}" for n in range(count)],
        "income": income,
        "noise": random.random(count),
    }
    nodes = pd.DataFrame(columns | {"fraud": fraud, "size": 3 * income + random.normal(size=count)})
    payer = np.repeat(np.arange(count), 3)
    ends = {"payer": nodes.id[payer].array, "payee": random.choice(nodes.id, len(payer))}
    amounts = random.lognormal(3 + fraud[payer], 0.6)
    return nodes, pd.DataFrame(ends | {"amount": amounts, "fee": random.random(len(payer))})


@pytest.mark.parametrize("metric", ["f1", "macro-f1"])
def test_an_f1_is_that_of_the_predictions_at_the_validation_threshold(tmp_path, metric):
    dataset = load(accounts(), label="fraud", ignore="size", metric=metric)
    result = inline_search(
        dataset, tmp_path, trials=2, architecture="gcn", rounds=1, epochs=20, refit=False
    )
    frame, truth = predict(tmp_path, dataset), dataset.labels.values
    said, chances = (frame.prediction == "True").to_numpy(), frame.probability_True.to_numpy()
    average = "binary" if metric == "f1" else "macro"
    for part, score in (
        (dataset.split.test, result.test),
        (dataset.split.validation, result.validation),
    ):
        assert f1_score(truth[part], said[part], average=average) == pytest.approx(score)
    assert f1_score(truth[part], chances[part] > 0.5, average=average) <= result.validation + 1e-12
    assert Ensemble.load(tmp_path).score(dataset) == pytest.approx(result.test)
    (row,) = analyze(tmp_path).tables["differences"]
    assert 0 < row["low"] < row["difference"] < row["high"]


def test_f1_needs_two_classes():
    with pytest.raises(InputError, match="use macro-f1"):
        load("demo", metric="f1")


def test_an_interval_covers_nine_in_ten_new_items(tmp_path):
    dataset = load(accounts(4000), label="size", ignore="fraud", split="20/30/50")
    train(dataset, tmp_path, architecture="features", rounds=1, shrinkage=1, dropout=0, width=8)
    frame = predict(tmp_path, dataset).iloc[dataset.split.test]
    truth = dataset.labels.values[dataset.split.test, 0]
    assert ((frame.lower <= truth) & (truth <= frame.upper)).mean() == pytest.approx(0.9, abs=0.025)
    assert (frame.upper - frame.lower).max() == pytest.approx(2 * 1.645, rel=0.15)
    assert (Ensemble.load(tmp_path).predict_interval(dataset)[1][frame.index] == frame.upper).all()


def test_identifying_columns_come_along_under_their_own_titles(tmp_path):
    nodes, edges = people()
    nodes = nodes.rename(columns={"id": "account", "name": "Full Name"}).assign(ID=range(900, 960))
    folder = write_tables(tmp_path / "tables", nodes, edges)
    Ensemble(rounds=1, epochs=1).fit(load(folder, id="account")).save(tmp_path)
    for _ in range(2):  # the file is still known for one of predictions
        frame = predict(tmp_path, (nodes[::-1], edges), tmp_path / "out.csv")
    assert list(frame)[-2:] == ["Full Name", "own_ID"]
    assert frame["Full Name"].tolist() == nodes["Full Name"][::-1].tolist()


@pytest.mark.parametrize("architecture", ["gcn", "trees"])
def test_explain_puts_amounts_first_and_noise_near_zero(cli, tmp_path, architecture):
    nodes, edges = accounts()
    folder = write_tables(tmp_path / "bank", nodes, edges)
    how = {"label": "fraud", "ignore": "size", "architecture": architecture, "rounds": 1}
    train(folder, tmp_path / "out", **how, tree_count=60, report=True)
    rows = json.loads(cli("explain", tmp_path / "out", "--data", folder, "--json")[1])["columns"]
    assert (rows[0]["column"], rows[0]["of"]) == ("amount", "edges")
    assert next(row["share"] for row in rows if row["column"] == "noise") < 0.1
    assert "reliance. amount (edges)" in (tmp_path / "out" / "report.html").read_text()

    surest = predict(tmp_path / "out", folder).sort_values("probability_True").iloc[-1]
    (item,) = explain(tmp_path / "out", folder, surest.id)["items"]
    assert (item["output"], item["value"]) == ("True", pytest.approx(surest.probability_True))
    assert item["columns"][0]["column"] == "amount"
    assert item["columns"][0]["effect"] > 0.3
    assert "amount" in cli("explain", tmp_path / "out", "--data", folder, "--id", "a1", "a2")[1]
    assert cli("explain", tmp_path / "out", "--data", folder, "--id", "nobody")[0] == 2


def test_explaining_some_graphs_of_a_set(tmp_path):
    model = Ensemble(architecture="features", rounds=1, epochs=30).fit(toy("regression"))
    model.save(tmp_path)
    ranked = [row["column"] for row in explain(tmp_path, toy("regression"))["columns"]]
    assert set(ranked[:2]) == {"x_0", "x_1"}
    items = explain(tmp_path, toy("regression"), [70, 3])["items"]
    assert [item["value"] for item in items] == pytest.approx(
        model.predict(toy("regression"))[[70, 3]]
    )
