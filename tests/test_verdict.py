"""The verdict on made-up predictions, and numbers as they are shown."""

import re
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import people

from gnnboost.analysis import analyze
from gnnboost.analysis.findings import tabulate
from gnnboost.analysis.results import Comparison, Model
from gnnboost.analysis.verdict import verdict
from gnnboost.cli import printing
from gnnboost.data import load
from gnnboost.data.digits import significant
from gnnboost.store.records import Items
from gnnboost.tuning import train

ITEMS, BOOSTED, ALONE = 200, ("samme-r", 4), ("samme-r", 1)


def run(booster, rounds, learners=None, **metrics):
    params = {"architecture": "gcn", "booster": booster, "rounds": str(rounds)}
    return SimpleNamespace(params=params, tags={}, metrics=metrics, learners=learners or rounds)


def judged(errors, metric="accuracy", winner=BOOSTED, trials=(), unit=1.0, family=""):
    """The verdict on models that are each wrong by 1 on that share of the items."""
    classified, labels = metric == "accuracy", np.arange(ITEMS) % 2
    summary = {"metric": metric, "label_names": ["legit", "fraud"]}
    summary |= (
        {"task": "classification", "positive": "fraud"} if classified else {"task": "regression"}
    )
    truth = labels if classified else labels[:, None] * unit
    items = Items(summary, np.arange(ITEMS), truth, np.ones(ITEMS, int))
    study = SimpleNamespace(
        parent=SimpleNamespace(kind="experiment" if family else "search"),
        of_kind=lambda _: [run(*each) for each in trials],
        curve=lambda run, _: range(run.learners),
    )
    models = []
    for role, share in errors.items():
        predicted = labels ^ (np.arange(ITEMS) < share * ITEMS)
        outputs = np.eye(2)[predicted] if classified else predicted[:, None] * unit
        settings = winner if role == "winner" else (role, 1)
        runs = [run(*settings, test=items.scorer(truth, outputs), seconds=0.01)]
        own = "" if role == "constant" else family
        models.append(Model(f"{own}/{role}".lstrip("/"), own, role, study, runs))
        logged = {"item": np.arange(ITEMS), "predicted": predicted, "outputs": outputs}
        models[-1].column = lambda _, name, logged=logged: logged[name]
    comparisons = [Comparison("data", items, models)]
    return " ".join(verdict(comparisons, tabulate(comparisons)))


@pytest.mark.parametrize(
    ("role", "name"),
    [("features", "Features alone"), ("edges", "Edges alone"), ("single", "One learner"),
     ("independent", "As many independent learners"), ("constant", "A constant prediction")],
)  # fmt: skip
@pytest.mark.parametrize(
    ("metric", "unit", "amounts"),
    [
        ("accuracy", 1, "0.220: test accuracy 0.9200 against 0.7000"),
        ("mae", 1e-9, "2.20e-10: test mae 8.000e-11 against 3.000e-10"),
        ("mae", 1e12, "2.20e+11: test mae 8.000e+10 against 3.000e+11"),
    ],
)
def test_it_says_that_a_control_did_better_and_by_how_much(role, name, metric, unit, amounts):
    text = judged({"winner": 0.3, role: 0.08}, metric, unit=unit)
    assert f"{name} did better than the model, by {amounts}"[1:] in text
    low, high = map(float, re.search(r"against .*?interval (\S+) to (\S+)\)", text).groups())
    assert 0.15 < low / unit < 0.22 < high / unit < 0.29
    assert f"A {'higher' if metric == 'accuracy' else 'lower'} {metric} is better." in text
    assert ("The positive class is fraud." in text) == (metric == "accuracy")
    assert "collapsed" not in text


@pytest.mark.parametrize(
    ("features", "edges", "needs"),
    [(0.4, 0.4, ["both its features and its edges"]), (0.4, 0.1, ["its edges"]),
     (0.02, 0.4, ["its features"]), (0.1, 0.105, [])],
)  # fmt: skip
def test_the_data_needs_what_a_beaten_control_lacks(features, edges, needs):
    text = judged({"winner": 0.1, "features": features, "edges": edges})
    assert re.findall(r"This data needs (.*?)\.", text) == needs


@pytest.mark.parametrize(
    ("winner", "trials", "expected"),
    [
        (ALONE, [ALONE, ("independent", 3)], "is one learner. Boosting was not tried"),
        (ALONE, [ALONE, (*BOOSTED, 1)], "is one learner. Boosting was not tried"),
        (ALONE, [ALONE, BOOSTED], "is one learner. Boosting was tried in 1 of 2 trials, and lost"),
        (("independent", 3), [("bagging", 2)], "is 3 independent learners. Boosting was not tried"),
        (("bagging", 2), [("gradient", 2)], "is 2 bagged learners. Boosting was tried"),
    ],
)
def test_boosting_that_was_not_tried_is_told_from_boosting_that_lost(winner, trials, expected):
    assert expected in judged({"winner": 0.1, "constant": 0.5}, winner=winner, trials=trials)


def test_one_learner_is_not_set_against_itself_as_an_ensemble():
    text = judged({"winner": 0.1, "single": 0.3, "independent": 0.3}, winner=("gradient", 1))
    assert "The model beat a learner tuned apart, by 0.200" in text
    assert "independent learners" not in text


@pytest.mark.parametrize("family", ["", "gcn"])
@pytest.mark.parametrize(("error", "flagged"), [(0.1, False), (0.495, True), (0.7, True)])
def test_a_model_no_better_than_a_constant_is_flagged(family, error, flagged):
    role = "single" if family else "winner"
    text = judged({role: error, "constant": 0.5}, family=family)
    assert bool(re.match(r"Warning: .*constant", text)) == flagged


@given(st.floats(1e-30, 1e30), st.sampled_from([-1, 1]), st.integers(2, 4))
def test_a_number_keeps_its_significant_figures_in_any_unit(size, sign, digits):
    text = significant(sign * size, digits)
    assert float(text) == pytest.approx(sign * size, rel=5.001 * 10.0**-digits, abs=0)
    assert len(text) <= 10
    assert not text.endswith(".")


def test_tiny_scores_are_shown_everywhere(tmp_path, capsys):
    nodes, edges = people()
    nodes["label"] = np.random.default_rng(0).normal(5e-8, 1e-8, len(nodes))
    result = train(load((nodes, edges), task="regression"), tmp_path, rounds=1, epochs=3, width=8)
    findings, shown = analyze(tmp_path), f"{result.test:.3e}"
    printing.train_result(result)
    assert 5e-9 < result.test < 5e-8
    printed = capsys.readouterr().out
    assert shown in printed
    assert findings.verdict[0] in printed
    for name in ("report.html", "tables/models.md", "tables/models.tex"):
        assert shown in (tmp_path / name).read_text()
    assert re.match(r"Warning: .*a constant prediction", findings.verdict[0])
    assert findings.tables["models"][0]["collapsed_seeds"] == 0


@pytest.mark.parametrize("positive", [0, "fraud", None])
def test_data_shows_the_positive_class(capsys, positive):
    printing.dataset(load(people()).summary() | {"columns": {}, "positive": positive})
    expected = [] if positive is None else [str(positive)]
    assert re.findall(r"positive +(\w+)", capsys.readouterr().out) == expected
