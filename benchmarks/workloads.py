"""The datasets and settings that the benchmarks run."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from gnnboost.boosting import Settings
from gnnboost.data import Dataset, Features, Labels, clean_edges, generated, load

DATA = Path(os.environ.get("GNNBOOST_TEST_DATA", "../shared/data"))
ARCHITECTURES = ("gcn", "cheb", "sage-mean", "sage-pool", "gat", "gin", "appnp", "gcnii")
# The middle of what a default search draws.
NOISE = {"edge_dropout": 0.25, "input_dropout": 0.1, "dropout": 0.25}


def random_graph(nodes: int, edges: int, features: int = 128, classes: int = 40) -> Dataset:
    """A graph in which features and most edges follow the class."""
    random = np.random.default_rng(0)
    labels, sources = np.arange(nodes) % classes, random.integers(nodes, size=edges)
    alike = (sources + classes * random.integers(nodes // classes, size=edges)) % nodes
    targets = np.where(random.random(edges) < 0.65, alike, random.integers(nodes, size=edges))
    values = random.standard_normal((nodes, features), np.float32)
    values += 0.15 * random.normal(size=(classes, features)).astype(np.float32)[labels]
    links, _ = clean_edges(sources, targets, np.array([nodes]))
    return load(Dataset(links, Features.of(nodes, values), Labels.classes(labels)))


@dataclass(frozen=True)
class Workload:
    group: str
    read: Callable[[], Dataset]
    epochs: int
    width: int = 128
    architectures: tuple[str, ...] = ARCHITECTURES

    def settings(self, dataset: Dataset, architecture: str, **changes: Any) -> Settings:
        """One learner for a fixed number of epochs, each with its validation pass."""
        shape = {"layers": 4} if dataset.mini_batched else {"layers": 3, "dropout": 0.5}
        fixed = {"rounds": 1, "epochs": self.epochs, "patience": self.epochs, "width": self.width}
        fixed |= {"edge_statistics": False}  # the peers have the same inputs
        if architecture in ("gcnii", "gine"):
            shape |= {"embed": True, "head": "mlp"}
        if architecture == "gine":
            fixed |= {"edge_direction": False}
        heads = 4 if self.width % 4 == 0 else 2
        named = {"architecture": architecture, "heads": heads, **shape, **fixed, **changes}
        return Settings.of(named).for_dataset(dataset)


def _file(name: str, **options: Any) -> Callable[[], Dataset]:
    return lambda: load(DATA / name, **options)


def _sample(name: str, graphs: int) -> Callable[[], Dataset]:
    """Some of a large set's graphs. An epoch of it is the same work as part of a whole one."""

    def read() -> Dataset:
        whole = load(DATA / name)
        chosen = np.random.default_rng(0).permutation(whole.items)[:graphs]
        nodes = whole.edges.nodes_of(chosen)
        columns = [replace(each, codes=each.codes[nodes]) for each in whole.features.categorical]
        features = Features.of(len(nodes), categorical=columns)
        labels = replace(whole.labels, values=whole.labels.values[chosen])
        return load(Dataset(whole.edges.take(chosen), features, labels, "graph"))

    return read


_SETS = {
    "proteins": (_file("PROTEINS.zip"), 8),
    "reddit": (_sample("REDDIT-BINARY.zip", 160), 5),
    "molhiv": (_sample("ogbg_molhiv", 1600), 8),
    "cluster": (lambda: load(generated.cluster((256, 26, 26)), metric="accuracy"), 5),
}
_ON_SETS = ARCHITECTURES[:-2]
WORKLOADS = {
    "cora": Workload("sparse", _file("cora"), 100),
    "citeseer": Workload("sparse", _file("citeseer"), 100),
    "coauthor-cs": Workload("sparse", _file("coauthor_cs.npz", split="20-per-class"), 12),
    "amazon-photo": Workload("nodes", _file("amazon_photo.npz"), 15),
    "tolokers": Workload("nodes", _file("tolokers.npz"), 15),
    "arxiv-sized": Workload("nodes", lambda: random_graph(169_343, 1_166_243), 4),
    "transfers": Workload(
        "nodes",
        _file("transfers", label="isFraud", ignore="fraudStep"),
        10,
        architectures=("gcn", "sage-mean", "gin", "gine"),
    ),
    **{
        f"{name}-{width}": Workload(
            "sets", read, epochs, width, _ON_SETS + ("gine",) * (name == "molhiv")
        )
        for name, (read, epochs) in _SETS.items()
        for width in (32, 106)
    },
}
