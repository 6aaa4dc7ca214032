"""Measures `dropout` the cost of edge dropout, `stacking` what training ten seeds as one could
gain, `scores` accuracy beside the peers', and `shortcuts` what bfloat16 and our masks cost in it.
"""

import argparse
import statistics
import timeit
import warnings
from unittest import mock

import torch
from peers import PEERS, Peer
from workloads import DATA, NOISE, WORKLOADS

from gnnboost.boosting import Ensemble, Settings
from gnnboost.boosting.learners import network as learner
from gnnboost.data import load
from gnnboost.data.process import claim_process
from gnnboost.models import network
from gnnboost.models.ops import dense


def dropout() -> None:
    for name in ("tolokers", "proteins-32", "molhiv-106", "cluster-32"):
        dataset = WORKLOADS[name].read()
        for architecture in ("gcn", "cheb"):
            seconds = {0.0: [], 0.3: []}
            for rate in [*seconds] * 2:
                settings = WORKLOADS[name].settings(
                    dataset, architecture, edge_dropout=rate, epochs=5
                )
                seconds[rate] += [next(Ensemble(settings).staged_fit(dataset)).seconds]
            print(f"{name} {architecture}: {min(seconds[0.3]) / min(seconds[0]):.2f}x with it on")


def stacking() -> None:
    """One learner ten times as wide in its sparse products does ten seeds' work in one pass.

    With two layers its dense product is only into the few classes, so it is no more work than ten
    seeds stacked would be, and the ratio bounds what stacking could gain.
    """
    dataset = WORKLOADS["cora"].read()

    def seconds(width: int) -> float:
        model = Ensemble(architecture="gcn", width=width, rounds=1, epochs=40, patience=40)
        return min(timeit.repeat(lambda: model.fit(dataset), number=1, repeat=2))

    for width in (16, 64, 128):
        bound = 10 * seconds(width) / seconds(10 * width)
        models = (Ensemble(architecture="gcn", width=width, rounds=1, seed=s) for s in range(10))
        epochs = [next(model.staged_fit(dataset)).epochs for model in models]
        # A stack runs until its last seed stops early.
        print(f"width {width}: at most {bound * statistics.mean(epochs) / max(epochs):.1f}x")


def scores() -> None:
    cases = [("cora", "gcn"), ("cora", "gat"), ("cora", "sage-mean"), ("proteins-32", "gcn")]
    for name, architecture in cases:
        dataset = load(WORKLOADS[name].read())
        settings = WORKLOADS[name].settings(
            dataset, architecture, width=32, epochs=60, patience=10, **NOISE
        )
        found = {"ours": [Ensemble(settings, seed=s).fit(dataset).score(dataset) for s in range(5)]}
        for library in PEERS:
            peer = Peer(library, dataset, settings, "cpu")
            found[library] = [peer.fit(seed).score(dataset, "test") for seed in range(5)]
        cells = (
            f"{n} {statistics.mean(v):.3f} ± {statistics.stdev(v):.3f}" for n, v in found.items()
        )
        print(f"{name} {architecture}: {', '.join(cells)}", flush=True)


def shortcuts() -> None:
    """Test scores as we train, and in float32 with torch's own dropout, from the same weights."""

    def plain_dropout(h: torch.Tensor, rate: float, in_place: bool = False) -> torch.Tensor:
        return torch.nn.functional.dropout(h, rate)

    def five_seeds() -> str:
        found = [Ensemble(settings, seed=seed).fit(dataset).score(dataset) for seed in range(5)]
        return f"{statistics.mean(found):.4f} ± {statistics.stdev(found):.4f}"

    quiet = dict.fromkeys(NOISE, 0)
    cases = [
        ("facebook", {"label": "page_type"}, {"architecture": "gcn", "epochs": 30}),
        ("tolokers.npz", {}, {"architecture": "sage-mean", "epochs": 40, "norm": "batch"}),
        ("counties", {"label": "margin"}, {"architecture": "sage-mean", "epochs": 100}),
        ("ogbg_molesol", {}, {"architecture": "gin", "epochs": 40}),
        # Without dropout, the two differ by rounding alone.
        ("counties", {"label": "margin"}, {"architecture": "sage-mean", "epochs": 100, **quiet}),
        ("ogbg_molesol", {}, {"architecture": "gcn", "epochs": 40, **quiet}),
    ]
    for name, reading, named in cases:
        dataset = load(DATA / name, **reading)
        settings = Settings.of({"rounds": 1, "width": 64, **NOISE, **named})
        with mock.patch.object(learner, "_MANY_NODES", 0):
            ours = five_seeds()
        with (
            mock.patch.object(learner, "has_bfloat16", return_value=False),
            mock.patch.object(network, "dropout", plain_dropout),
            mock.patch.object(dense, "dropout", plain_dropout),
        ):
            print(f"{name} {dataset.metric}: ours {ours}, plain {five_seeds()}", flush=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (dropout, stacking, scores, shortcuts)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    torch.set_num_threads(1)
    claim_process()
    warnings.simplefilter("ignore")
    for chosen in parser.parse_args().parts:
        parts[chosen]()
