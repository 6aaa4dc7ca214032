"""The shortcuts of CPU training: rounded products, shared dropout masks, and whole runs."""

import numpy as np
import pytest
import torch
from samples import toy
from test_device import enriched

from gnnboost.boosting import Ensemble
from gnnboost.boosting.learners import network
from gnnboost.boosting.training.loaders import graph_set
from gnnboost.models import ARCHITECTURES
from gnnboost.models.ops import product as products
from gnnboost.models.ops.dropout import dropout, release_masks
from gnnboost.models.ops.precision import is_mixed, mixed_precision
from gnnboost.models.ops.product import product
from gnnboost.models.ops.sparse import Pattern


@pytest.fixture
def rounding(monkeypatch):
    """On any processor and for data of any size."""
    monkeypatch.setattr(network, "has_bfloat16", lambda: True)
    monkeypatch.setattr(network, "_MANY_NODES", 0)
    monkeypatch.setattr(products, "_FEW_ROWS", 40)


@pytest.mark.parametrize("same_shapes", [False, True])
@pytest.mark.parametrize(("inputs", "outputs"), [(64, 64), (64, 3), (3, 64)])
@pytest.mark.parametrize("rows_added", [(), (301,)])
def test_a_rounded_product_and_its_gradients_are_near_the_exact(
    inputs, outputs, rows_added, same_shapes
):
    torch.manual_seed(0)
    shapes = (301, inputs), (inputs, outputs), (*rows_added, outputs)
    h, weight, plus = leaves = [torch.randn(shape, requires_grad=True) for shape in shapes]
    with mixed_precision(True, same_shapes=same_shapes):
        rounded = product(h, weight, plus)
    exact, pull = h @ weight + plus, torch.randn(301, outputs)
    found, expected = (
        [out, *torch.autograd.grad((out * pull).sum(), leaves)] for out in (rounded, exact)
    )
    for one, other in zip(found, expected, strict=True):
        assert (one - other).norm() < 0.01 * other.norm()
    assert not torch.equal(rounded.float(), exact)


@pytest.mark.parametrize("rows", [5001, 50_001])
def test_a_large_product_for_prediction_is_not_rounded(rows):
    h, weight = torch.randn(rows, 70), torch.randn(70, 60)
    assert (product(h, weight) - h.double() @ weight.double()).abs().max() < 1e-4


@pytest.mark.usefixtures("rounding")
@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.parametrize("task", ["nodes", "graphs"])
def test_rounded_training_follows_exact_training(task, architecture, monkeypatch):
    turn = list(ARCHITECTURES).index(architecture) + (task == "nodes")
    dataset = enriched(toy(task)) if turn % 2 else toy(task)
    settings = {"architecture": architecture, "rounds": 1, "epochs": 2, "patience": 0, "width": 48}
    settings |= {"dropout": 0.2, "input_dropout": 0.1, "edge_dropout": 0.2, "learning_rate": 1e-3}
    model, modes = Ensemble(**settings, device="cpu"), []
    (stage,) = model.staged_fit(dataset, lambda: modes.append(is_mixed()))
    assert set(modes) == {ARCHITECTURES[architecture].sees != "ones"}
    assert np.array_equal(next(model.staged_fit(dataset)).outputs, stage.outputs)
    monkeypatch.setattr(network, "has_bfloat16", lambda: False)
    assert model.outputs(dataset) == pytest.approx(stage.outputs, abs=1e-5)
    assert np.abs(next(model.staged_fit(dataset)).outputs - stage.outputs).mean() < 0.01


def test_masks_are_independent_between_steps_and_between_units():
    torch.manual_seed(0)
    masks = np.stack([dropout(torch.ones(4, 16), 0.5).flatten().numpy() for _ in range(4000)])
    between_units = np.corrcoef(masks.T) - np.eye(64)
    assert np.abs(between_units).max() < 0.08
    assert abs(np.corrcoef(masks[1:].ravel(), masks[:-1].ravel())[0, 1]) < 0.01


def test_a_mask_does_not_depend_on_earlier_ones():
    def seeded_mask():
        torch.manual_seed(0)
        return dropout(torch.ones(100, 8), 0.3)

    release_masks()
    first = seeded_mask()
    dropout(torch.ones(100_000, 8), 0.3)
    assert torch.equal(seeded_mask(), first)


@pytest.mark.parametrize("rate", [0.001, 0.1, 0.37])
def test_dropout_keeps_the_mean_of_rounded_states(rate):
    dropped = dropout(torch.ones(4_000_000, dtype=torch.bfloat16), rate)
    assert dropped.double().mean().item() == pytest.approx(1, abs=0.001)


def test_long_rows_are_summed_whichever_are_empty():
    offsets, values = np.array([0, 0, 30, 30, 70, 70]), torch.rand(70)
    pattern = Pattern.of(offsets, np.arange(70), 70, torch.device("cpu"))
    expected = [0, values[:30].sum().item(), 0, values[30:].sum().item(), 0]
    assert pattern.row_sums(values).tolist() == pytest.approx(expected, rel=1e-5)


def test_batches_copied_by_runs_equal_those_gathered_by_entries(monkeypatch):
    dataset, outputs = enriched(toy("graphs")), []
    for long_run in (0, 10**9):
        monkeypatch.setattr(graph_set, "_LONG_RUN", long_run)
        model = Ensemble(architecture="gine", rounds=1, epochs=2, edge_dropout=0.3, device="cpu")
        outputs.append(next(model.staged_fit(dataset)).outputs)
    assert np.array_equal(*outputs)
