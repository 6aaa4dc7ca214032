from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from samples import toy
from scipy.special import softmax

from gnnboost.boosting import Ensemble
from gnnboost.boosting.objective import Objective
from gnnboost.boosting.self_training import confident_guesses, with_guesses
from gnnboost.boosting.target import Target
from gnnboost.boosting.training.loss import Loss
from gnnboost.data import InputError, load


@given(st.integers(0, 999), st.integers(2, 5), st.integers(4, 60))
def test_the_guesses_are_the_surer_half_of_each_predicted_class(seed, classes, nodes):
    logits, train = np.random.default_rng(seed).normal(size=(nodes, classes)), np.array([0, 2])
    expected = {}
    for label in range(classes):
        members = [n for n in range(nodes) if n not in train and logits[n].argmax() == label]
        members.sort(key=lambda node: -softmax(logits[node]).max())
        expected |= dict.fromkeys(members[: (len(members) + 1) // 2], label)
    assert dict(zip(*confident_guesses(logits, train), strict=True)) == expected


def test_the_loss_is_the_true_labels_plus_the_weighted_guesses():
    dataset = toy("nodes")
    objective, train = Objective(dataset, Target.of(dataset)), dataset.split.train
    teacher, offset, scores = torch.randn(3, dataset.items, 2)
    guessed, classes = confident_guesses(teacher.numpy(), train)
    plain = objective.targets(np.ones(len(train)), offset.numpy())
    taught = with_guesses(plain, teacher.numpy(), 3)
    loss = Loss(taught, taught.training, torch.device("cpu"))
    entropy, truth = torch.nn.functional.cross_entropy, torch.tensor(dataset.labels.values)
    total = scores + offset
    torch.testing.assert_close(
        loss(scores[taught.training.items]),
        entropy(total[train], truth[train]) + 3 * entropy(total[guessed], torch.tensor(classes)),
    )
    assert taught.validation is plain.validation  # early stopping keeps the true labels


def test_true_validation_labels_are_never_learned():
    dataset = load(toy("nodes"), split="10/60/30", metric="balanced-accuracy")
    shuffled, validation = dataset.labels.values.copy(), dataset.split.validation
    shuffled[validation] = np.random.default_rng(0).permutation(shuffled[validation])
    other = replace(dataset, labels=replace(dataset.labels, values=shuffled))
    settings = {"self_training": 3, "rounds": 2, "epochs": 10, "patience": 0}
    first, second = (Ensemble(**settings).fit(each).learners[1] for each in (dataset, other))
    torch.testing.assert_close(first.state(), second.state(), atol=0, rtol=0)


def test_independent_learners_teach_only_themselves():
    def stages(booster):
        model = Ensemble(booster=booster, self_training=1, rounds=2, epochs=4, patience=0)
        return [stage.epochs for stage in model.staged_fit(toy("nodes"))]

    assert (stages("independent"), stages("samme-r")) == ([8, 16], [4, 8])
    with pytest.raises(InputError, match="self_training needs node classification"):
        Ensemble(self_training=1).fit(toy("graphs"))


def test_it_helps_where_labels_are_few(shared):
    citeseer = load(shared / "citeseer")
    plain = {"architecture": "gcn", "input_dropout": 0.75, "rounds": 3, "shrinkage": 0.02}
    taught, untaught = (
        Ensemble(**plain, self_training=weight).fit(citeseer).score(citeseer, "validation")
        for weight in (3, 0)
    )
    assert taught > untaught + 0.01
