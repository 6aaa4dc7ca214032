"""Labels follow one rule for tables and objects, and no feature is the label again."""

import numpy as np
import pandas as pd
import pytest
import torch
from samples import people, write_tables
from torch_geometric.data import Data

from gnnboost.boosting import Ensemble
from gnnboost.data import InputError, load

RING = torch.stack([torch.arange(60), torch.arange(60).roll(1)])


def table(values):
    nodes, edges = people()
    return nodes.assign(label=np.resize(np.array(values), 60)), edges


def tensors(values):
    return Data(edge_index=RING, y=torch.tensor(np.resize(values, 60)), num_nodes=60)


@pytest.mark.parametrize(
    ("values", "positive"),
    [
        (["fraud", "legit", "legit", "legit"], "fraud"),
        (["ok", "ok", "ok", "spam"], "spam"),
        ([1, 1, 1, 0], "1"),
        ([True, True, True, False], "True"),
        (["yes", "yes", "yes", "no"], "yes"),
    ],
)
def test_the_positive_class_is_true_or_one_or_else_the_rarer(values, positive):
    assert load(table(values)).summary()["positive"] == positive


def test_average_precision_looks_for_the_positive_class():
    for chosen, share in ((None, 0.25), ("LEGIT", 0.75)):
        data = table(["fraud", "legit", "legit", "legit"])
        dataset = load(data, metric="average-precision", positive=chosen)
        assert dataset.score(np.full((60, 2), 0.5), "test") == pytest.approx(share)
    with pytest.raises(InputError, match="'spam' is not a class"):
        load(data, positive="spam")


@pytest.mark.parametrize("form", [table, tensors])
def test_minus_one_is_asked_about(form):
    with pytest.raises(InputError, match="holds '-1', which may be a class"):
        load(form([-1, 0, 1]))
    assert len(load(form([-1, 0, 1]), task="classification").labels.names) == 3
    assert load(form([-1, 0, 1]), unlabelled=-1).summary()["unlabelled"] == 20
    assert len(load(form([-1, 1])).labels.names) == 2


@pytest.mark.parametrize("form", [table, tensors])
def test_whole_floats_with_gaps_are_classes(form):
    summary = load(form([0.0, 1.0, np.nan])).summary()
    assert (summary["classes"], summary["unlabelled"]) == (2, 20)


def test_unknown_is_a_gap_among_numbers_and_a_question_among_words():
    assert load(table(["1", "2", "unknown"])).summary()["unlabelled"] == 20
    with pytest.raises(InputError, match="--unlabelled=unknown"):
        load(table(["cat", "dog", "unknown"]))


def test_large_close_targets_stay_apart():
    targets = 1.7e9 + np.arange(60) * 0.83
    dataset = load(table(targets))
    assert dataset.labels.values[:, 0] == pytest.approx(targets, abs=1e-6)
    assert np.abs(Ensemble(rounds=1, epochs=2).fit(dataset).predict(dataset) - targets).max() < 100


def test_a_censored_target_is_named(tmp_path):
    write_tables(tmp_path, *table([f"<{n}" if n % 3 else f"{n}.5" for n in range(60)]))
    with pytest.raises(InputError, match="line 3: label '<1' is not a number"):
        load(tmp_path)


def test_names_under_label_lead_to_the_column_that_may_be_meant():
    nodes, edges = people()
    with pytest.raises(InputError, match="--label team"):
        load((nodes.assign(team=nodes.label, label=nodes.name), edges))


def test_a_class_of_the_test_part_alone_does_not_change_the_model():
    nodes, edges = people()
    nodes["split"] = np.resize(["train", "train", "train", "validation", "test"], 60)
    models = []
    for label in ("red", "amber"):
        nodes.loc[4, "label"] = label
        models.append(Ensemble(rounds=2, epochs=5).fit(dataset := load((nodes, edges))))
    assert "amber" in dataset.notes[-1]
    assert (models[0].outputs(dataset) == models[1].outputs(dataset)).all()


def test_a_copy_of_the_label_is_refused_until_ignored_or_confirmed():
    nodes, edges = people()
    data = nodes.assign(code=nodes.label.map({"red": 3, "blue": 8})), edges
    with pytest.raises(InputError, match="code is the label again"):
        load(data)
    assert "code" not in load(data, ignore="code").features.names
    assert "code" in load(data, numeric="code").features.names


def test_a_column_set_for_one_class_alone_is_named():
    random = np.random.default_rng(0)
    fraud = random.random(500) < 0.2
    step = np.where(fraud & (random.random(500) < 0.5), random.integers(1, 99, 500), -1)
    nodes = pd.DataFrame({"id": range(500), "step": step, "noise": random.random(500), "y": fraud})
    notes = load((nodes, pd.DataFrame({"source": [0], "target": [1]}))).notes
    assert [note.split()[0] for note in notes if "may be a leak" in note] == ["step"]


def test_an_edge_column_with_the_labels_name_is_left_out():
    nodes, edges = people()
    dataset = load((nodes.rename(columns={"label": "team"}), edges.assign(Team=1)), label="team")
    assert dataset.summary()["edge_features"] == 0
    assert any("edge column team left out" in note for note in dataset.notes)
