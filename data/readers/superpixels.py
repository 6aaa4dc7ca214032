"""The benchmark's MNIST and CIFAR10 superpixels as PyG publishes them: `NAME_v2.pt`."""

import pickle
from pathlib import Path

import numpy as np

from ..dataset import Dataset
from ..errors import InputError
from ..features import Features
from ..labels import Labels
from ..options import DataOptions
from .common import consecutive_split, joined_graphs


def matches(path: Path) -> bool:
    return path.name.endswith("_v2.pt")


def read(path: Path, options: DataOptions) -> Dataset:
    import torch

    try:
        parts = torch.load(path, weights_only=True)
    except (pickle.UnpicklingError, RuntimeError, EOFError):
        raise InputError("it is cut short, or holds more than tensors.") from None
    graphs = [graph for part in parts for graph in part]
    edges, notes = joined_graphs(
        [graph["edge_index"].numpy() for graph in graphs], [len(graph["x"]) for graph in graphs]
    )
    columns = [torch.cat([graph[key] for graph in graphs]).numpy() for key in ("x", "pos")]
    return Dataset(
        edges,
        Features.of(edges.nodes, np.hstack(columns)),
        Labels.classes(np.array([int(graph["y"]) for graph in graphs])),
        "graph",
        splits=(consecutive_split([len(part) for part in parts]),),
        metric="accuracy",
        notes=(*notes, "edge lengths left out: the nodes' positions give them"),
    )
