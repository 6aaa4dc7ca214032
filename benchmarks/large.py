"""Large graphs. `scores` sets sampled against whole-graph training, `steps` times sampled steps
beside DGL's, and `search` runs a timed search. The last two use a generated graph of
ogbn-products' size, which `products_sized` alone only writes.
"""

import argparse
import json
import resource
import statistics
import subprocess
import tempfile
import time
import warnings
from contextlib import suppress
from itertools import islice, pairwise
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import torch
from commands import GNNBOOST
from torch import nn
from torch.nn import functional
from workloads import DATA, random_graph

from gnnboost.boosting import Ensemble
from gnnboost.boosting.training.loaders.sampled import BATCH_NODES, EPOCH_STEPS
from gnnboost.data import Dataset, load
from gnnboost.data.process import claim_process
from gnnboost.data.sampling import fan_outs

SAGE = {"architecture": "sage-mean", "layers": 3, "width": 128, "dropout": 0.5, "rounds": 1}
EPOCHS = 4


def products_sized(options: Any) -> Path:
    """The generated graph's file, which is written once."""
    file = options.folder / f"products-{options.share:g}.npz"
    if not file.exists():
        sizes = int(2_450_000 * options.share), int(62_000_000 * options.share)
        dataset = random_graph(*sizes, features=100, classes=47)
        edges, nodes = dataset.edges, {"node_features": dataset.features.numeric}
        upper = edges.rows < edges.neighbours
        ends = np.stack([edges.rows[upper], edges.neighbours[upper]], 1)
        np.savez(file, **nodes, node_labels=dataset.labels.values, edges=ends)
    return file


def scores(options: Any) -> None:
    deep = {"embed": True, "residual": True, "head": "linear", "norm": "layer", "rounds": 1}
    deep |= {"learning_rate": 0.005, "weight_decay": 1e-6}
    for name in ("amazon_photo.npz", "coauthor_cs.npz"):
        datasets = [load(DATA / name, split_seed=seed) for seed in range(3)]
        for architecture in ("sage-mean", "gcn"):
            for fan_out in (0, 10):
                model = Ensemble(**deep, architecture=architecture, fan_out=fan_out)
                score = statistics.mean(model.fit(each).score(each) for each in datasets)
                print(f"{name} {architecture} fan_out {fan_out}: {score:.4f}", flush=True)


def steps(options: Any) -> None:
    dataset, ticks = load(products_sized(options)), []
    model = Ensemble(**SAGE, fan_out=10, epochs=EPOCHS + 2, patience=0)
    next(model.staged_fit(dataset, lambda: ticks.append(time.process_time())))
    finishing = time.process_time() - ticks[-1]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    ours, theirs = (ticks[-1] - ticks[1]) / EPOCHS / EPOCH_STEPS, dgl_step(dataset)
    print(f"a step: DGL {theirs * 1e3:.0f} ms, ours {ours * 1e3:.0f} ms, ratio {theirs / ours:.1f}")
    print(f"exact scores of all nodes: {finishing - ours * EPOCH_STEPS:.1f} s, peak {peak:.1f} GB")


def dgl_step(dataset: Dataset) -> float:
    """Seconds a step, as DGL's GraphSAGE example takes it."""
    import dgl

    edges, none = dataset.edges, torch.empty(0, dtype=torch.int64)
    parts = torch.tensor(edges.offsets).long(), torch.tensor(edges.neighbours).long(), none
    graph = dgl.graph(("csc", parts), num_nodes=edges.nodes)
    x, y = torch.from_numpy(dataset.features.numeric), torch.from_numpy(dataset.labels.values)
    sizes = [x.shape[1], *[SAGE["width"]] * (SAGE["layers"] - 1), len(dataset.output_names)]
    layers = nn.ModuleList(dgl.nn.SAGEConv(*ends, "mean") for ends in pairwise(sizes))
    optimiser, ticks = torch.optim.Adam(layers.parameters(), 0.01, fused=True), []
    sampler = dgl.dataloading.NeighborSampler(fan_outs(10, len(layers))[::-1])
    train = torch.tensor(dataset.split.train)
    loader = dgl.dataloading.DataLoader(graph, train, sampler, batch_size=BATCH_NODES, shuffle=True)
    for inputs, outputs, blocks in islice(loader, (EPOCHS + 1) * EPOCH_STEPS + 1):
        h = x.index_select(0, inputs)
        for layer, block in zip(layers[:-1], blocks, strict=False):
            h = functional.dropout(layer(block, h).relu(), SAGE["dropout"])
        optimiser.zero_grad()
        functional.cross_entropy(layers[-1](blocks[-1], h), y[outputs]).backward()
        optimiser.step()
        ticks.append(time.process_time())
    return statistics.mean(np.diff(ticks[EPOCH_STEPS:]))


def search(options: Any) -> None:
    file = products_sized(options)
    with tempfile.TemporaryDirectory() as out, tempfile.TemporaryFile() as printed:
        command = [
            *GNNBOOST,
            "search",
            "--data",
            file,
            "--out",
            out,
            "--time",
            options.time,
            "--json",
        ]
        started, peak = time.time(), 0
        process = psutil.Popen(list(map(str, command)), stdout=printed)
        while process.poll() is None:
            with suppress(psutil.Error):
                # The proportional size counts memory that processes share only once.
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(each.memory_full_info().pss for each in family))
            time.sleep(1)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, command)
        print(f"{time.time() - started:.0f} s, peak {peak / 1e9:.1f} GB")
        printed.seek(0)
        result = json.load(printed)
    print({name: result[name] for name in ("trials", "test", "controls")})


if __name__ == "__main__":
    parts = {part.__name__: part for part in (scores, products_sized, steps, search)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--share", type=float, default=1, help="of the size of ogbn-products")
    parser.add_argument("--time", default="10m")
    parser.add_argument("--folder", type=Path, default=tempfile.gettempdir(), help="for the graph")
    torch.set_num_threads(1)
    claim_process()
    warnings.simplefilter("ignore")
    chosen = parser.parse_args()
    for name in chosen.parts:
        parts[name](chosen)
