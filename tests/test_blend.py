"""The saved model of a search: its weights, its files, its refit, and what it may not know."""

import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from samples import (
    QUICK,
    TASKS,
    inline_search,
    people,
    predictions_of,
    runs_of,
    study_of,
    toy,
)
from scipy.optimize import minimize_scalar
from sklearn.metrics import log_loss

from gnnboost.analysis import analyze
from gnnboost.boosting import Ensemble
from gnnboost.boosting.blend import Blender
from gnnboost.data import InputError, Split, load
from gnnboost.tuning import predict, sweep
from gnnboost.tuning.stages.blending import refit_folds


def given_split(dataset):
    return dataset.with_split(Split.of(*dataset.split.parts.values()))


@pytest.fixture
def fits(monkeypatch):
    """The split of each ensemble that is trained."""
    seen, fit = [], Ensemble.staged_fit

    def watched(ensemble, dataset, **named):
        seen.append(dataset.split)
        return fit(ensemble, dataset, **named)

    monkeypatch.setattr(Ensemble, "staged_fit", watched)
    return seen


def test_the_loss_is_scikit_learns_log_loss():
    dataset, items = toy("nodes"), np.arange(240)
    outputs = np.random.default_rng(0).dirichlet([3, 3], size=(2, 240))
    blender = Blender(dataset, items)
    errors = 0.3 * blender.errors(outputs[0]) + 0.7 * blender.errors(outputs[1])
    expected = log_loss(dataset.labels.values, 0.3 * outputs[0] + 0.7 * outputs[1])
    assert blender.loss(errors) == pytest.approx(expected, abs=1e-3)


def test_the_weights_are_near_the_best_ones_and_leave_out_a_poor_candidate():
    dataset, random = toy("regression"), np.random.default_rng(0)
    noise = random.normal(size=(3, 120, 1)) * np.array([1, 1.5, 20])[:, None, None]
    blender = Blender(dataset, np.arange(120))
    errors = np.array([blender.errors(dataset.labels.values + each) for each in noise])
    best = minimize_scalar(lambda w: ((w * noise[0] + (1 - w) * noise[1]) ** 2).mean()).x
    assert blender.choose(errors, 3) == pytest.approx([best, 1 - best, 0], abs=0.1)
    assert list(blender.choose(errors, 1)) == [1, 0, 0]


@pytest.mark.parametrize("task", TASKS)
def test_the_saved_blend_is_the_weighted_mean_of_its_trials_and_no_more_is_trained(
    tmp_path, task, fits
):
    dataset = given_split(toy(task))
    result = inline_search(dataset, tmp_path, **QUICK, trials=4, blend=3)
    assert (len(fits), result.refitted) == (4, False)
    assert len(result.blend) <= 3
    runs, expected = runs_of(tmp_path, "trial")[1], 0
    for member in result.blend:
        logged = predictions_of(tmp_path, runs[member["trial"]]).query("part == 'test'")
        expected += member["weight"] * logged.filter(like="output_").to_numpy()
    model = Ensemble.load(tmp_path)
    assert model.outputs(dataset, dataset.split.test) == pytest.approx(expected, rel=1e-4, abs=1e-5)
    scores = model.score(dataset, "validation"), model.score(dataset)
    assert scores == pytest.approx((result.validation, result.test), rel=1e-4)
    model.save(tmp_path / "copy")
    assert np.array_equal(Ensemble.load(tmp_path / "copy").outputs(dataset), model.outputs(dataset))


def test_a_blend_of_one_is_the_best_trial(tmp_path):
    inline_search(toy("regression"), tmp_path, **QUICK, trials=4, blend=1, refit=False)
    best, model = study_of(tmp_path).best_trial, Ensemble.load(tmp_path)
    assert (model.members, model.description.settings) == ([], best.user_attrs["settings"])
    assert model.score(toy("regression"), "validation") == pytest.approx(best.value, rel=1e-5)


def test_with_folds_the_weights_are_chosen_on_items_that_no_member_trained_on(tmp_path):
    dataset = toy("regression")
    result = inline_search(dataset, tmp_path, **QUICK, trials=1, folds=3, refit=False)
    trial, blend = (predictions_of(tmp_path, run) for run in runs_of(tmp_path)[1][1:3])
    held_out = [each.query("part == 'validation'").output_0.tolist() for each in (trial, blend)]
    assert held_out[0] == held_out[1]
    assert len(held_out[0]) == 120 - len(dataset.split.test)
    assert Ensemble.load(tmp_path).score(dataset) == pytest.approx(result.test, rel=1e-4)


@pytest.mark.parametrize("refit", [False, True])
def test_test_labels_change_no_trial_no_weight_and_no_test_prediction(tmp_path, refit):
    dataset = toy("nodes")
    flipped = dataset.labels.values.copy()
    flipped[dataset.split.test] ^= 1
    versions = {"a": dataset, "b": replace(dataset, labels=replace(dataset.labels, values=flipped))}
    options = {"trials": 8, "seeds": int(refit), "control_trials": 2, "refit": refit}
    first, second = (
        inline_search(d, tmp_path / n, **QUICK, **options) for n, d in versions.items()
    )
    assert (first.best, first.blend) == (second.best, second.blend)
    assert first.test == pytest.approx(1 - second.test)
    for one, other in zip(*(runs_of(tmp_path / name)[1][1:] for name in versions), strict=True):
        assert one.data.params == other.data.params
        assert predictions_of(tmp_path / "a", one).equals(predictions_of(tmp_path / "b", other))
    if not refit:
        assert predict(tmp_path / "a", dataset).equals(predict(tmp_path / "b", versions["b"]))


def test_an_extension_blends_as_one_launch_would_keeps_few_files_and_mends_lost_ones(
    tmp_path, fits
):
    dataset, out = given_split(toy("regression")), tmp_path / "out"
    points = [{"learning_rate": rate} for rate in np.geomspace(1e-3, 0.1, 24).tolist()]
    options = {"architecture": "features", "rounds": 1, "epochs": 2, "start": points}
    first = inline_search(dataset, out, **options, trials=3)
    (out / ".candidates/trial-3.npz").write_bytes(b"left by a trial that was killed")
    second = inline_search(dataset, out, **options, trials=24)
    assert len(fits) == 24
    assert second.validation < first.validation
    assert len(list((out / ".candidates").iterdir())) <= 20
    assert inline_search(dataset, out, **options, trials=24).blend == second.blend
    shutil.rmtree(out / ".candidates")
    (alone,) = inline_search(dataset, out, **options, trials=24).blend
    assert (alone["trial"], len(fits)) == (second.best_trial, 25)


def test_a_refit_learns_every_label_is_never_scored_on_them_and_can_be_undone(tmp_path, fits):
    import mlflow

    tables, options = people(), {**QUICK, "trials": 3, "trial_seeds": 2}
    result, dataset = inline_search(tables, tmp_path, **options), load(tables)
    assert result.refitted
    assert "was refitted on all labels" in " ".join(result.verdict)
    assert len(fits) == (trained := 2 * (3 + len(result.blend)))
    assert set(np.concatenate([split.train for split in fits[6:]])) == set(dataset.split.items)
    served = mlflow.pyfunc.load_model(str(tmp_path / "model")).predict(tables)
    assert served.equals(refitted := predict(tmp_path, tables))
    with pytest.raises(InputError, match="--no-refit"):
        Ensemble.load(tmp_path).score(dataset)
    for folder in (tmp_path, tmp_path / "model"):
        assert sweep(folder, tables, shares=[0])["points"][0]["test"] == result.test
    scored = predict(tmp_path / "model-before-refit", tables)
    assert not scored.equals(refitted)

    plain = inline_search(tables, tmp_path, **options, refit=False)
    assert (plain.refitted, plain.test) == (False, result.test)
    assert "was not refitted" in " ".join(analyze(tmp_path, report=False).verdict)
    assert predict(tmp_path, tables).equals(scored)
    assert not (tmp_path / "model-before-refit").exists()
    inline_search(tables, tmp_path, **options)
    assert predict(tmp_path, tables).equals(refitted)
    assert len(fits) == trained


@pytest.mark.parametrize(
    ("split", "drawn"), [(None, True), ("3/3-per-class", True), ("time:day", True), ("part", False)]
)
def test_only_a_split_that_gnnboost_made_counts_as_drawn(split, drawn):
    nodes, edges = people()
    nodes = nodes.assign(day=range(60), part=["train", "validation", "test"] * 20)
    assert load(load((nodes, edges), split=split)).split.drawn == drawn


@pytest.mark.parametrize("task", TASKS)
def test_each_refit_fold_holds_out_other_labels_and_trains_on_the_rest(task):
    folds, known = refit_folds(toy(task), 0), list(np.flatnonzero(toy(task).labels.known))
    assert all(sorted(fold.items) == known and not len(fold.test) for fold in folds)
    assert sorted(np.concatenate([fold.validation for fold in folds])) == known


def test_the_analysis_says_what_only_one_kind_of_learner_solves(tmp_path):
    settings = {"architecture": "features", "booster": "independent", "rounds": 1, "epochs": 5}
    options = {"trials": 2, "seeds": 10, "control_trials": 1, "tree_count": 10, "refit": False}
    result = inline_search(toy("nodes"), tmp_path, **settings, **options, report=True)
    items = pd.read_csv(tmp_path / "tables/items-dataset.csv")
    only = items["trees solved"] & ~items["single solved"]
    network, trees = pd.read_csv(tmp_path / "tables/kinds.csv").to_dict("records")
    assert (network["kind"], trees["kind"]) == ("network", "trees")
    assert trees["only_this_kind"] == pytest.approx(only.mean()) != 0
    assert trees["kept"] == pytest.approx(items["winner solved"][only].mean())
    assert trees["kept_by_blend"] == pytest.approx((items["blend correct"][only] > 0).mean())
    assert result.controls["trees"] > result.controls["constant"]
    assert "trees on summaries" in " ".join(result.verdict).lower()
    assert "only this kind solves" in (tmp_path / "report.html").read_text()


def test_a_winner_of_trees_is_set_beside_a_network(tmp_path):
    settings = {"architecture": ["trees", "gcn"], "learning_rate": 1e-6, "epochs": 2, "rounds": 1}
    start = [{"architecture": each, "booster": "independent"} for each in ("gcn", "trees")]
    options = {"start": start, "trials": 2, "seeds": 1, "control_trials": 1, "tree_count": 20}
    result = inline_search(toy("nodes"), tmp_path, **settings, **options)
    assert result.best["architecture"] == "trees"
    assert "network" in [row["model"] for row in result.models]


def test_members_are_trained_again_for_a_renamed_column(tmp_path):
    nodes, edges = people()
    inline_search((nodes, edges), tmp_path, **QUICK, trials=2)
    expected = predict(tmp_path, (nodes, edges))
    renamed = nodes.rename(columns={"height": "stature"}), edges
    inline_search(renamed, tmp_path, **QUICK, trials=2)
    assert predict(tmp_path, renamed).equals(expected)
