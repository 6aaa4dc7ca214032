"""What GNNs gain from direction, amounts and bonds. Prints the table of docs/results.md.

Each row sets the same networks side by side, with what the edges carry switched off and on.
"""

import argparse
import statistics
from typing import Any

import numpy as np
import pandas as pd
import torch
from workloads import DATA

from gnnboost.boosting import Ensemble
from gnnboost.data import Dataset, load
from gnnboost.data.process import claim_process

OFF = {"edge_direction": False, "edge_weights": False, "edge_statistics": False}
COMMON = {"booster": "independent", "learning_rate": 0.01, "weight_decay": 1e-6}
DEEP = {"embed": True, "residual": True, "head": "linear", "norm": "batch", "width": 32}
TRANSACTIONS = DEEP | {"dropout": 0.1, "epochs": 300, "patience": 30, "rounds": 2}
MOLECULES = {"width": 48, "head": 64, "readout": "scaled-sum", "batch_size": 64, "rounds": 1}
MOLECULES |= {"epochs": 20, "patience": 0, "schedule": "cosine", "architecture": "gine"}


def payments(seed: int, count: int = 4000) -> Dataset:
    """Made up. A fraudulent account receives many small payments and sends a few large ones."""
    random = np.random.default_rng(seed)
    fraud = random.random(count) < 0.04
    own = np.repeat(np.arange(count), random.integers(4, 10, count))
    sent = random.random(len(own)) < np.where(fraud[own], 0.2, 0.6)
    other = random.integers(count, size=len(own))
    own, sent, other = np.repeat([own, sent, other], random.integers(1, 3, len(own)), axis=1)
    usual = np.where(fraud[own], np.where(sent, 6.5, 2.5), 4)
    ends = {"payer": np.where(sent, own, other), "payee": np.where(sent, other, own)}
    accounts = {"id": range(count), "balance": random.lognormal(6 + 0.3 * fraud, 1.5)}
    tables = accounts | {"fraud": fraud}, ends | {"amount": random.lognormal(usual, 0.8)}
    return load(tuple(map(pd.DataFrame, tables)), label="fraud", metric="average-precision")


def transfers(seed: int) -> Dataset:
    reading = {"label": "isFraud", "ignore": "fraudStep", "metric": "roc-auc"}
    return load(DATA / "transfers", **reading, split_seed=seed)


# For each: its reader, its number of splits or seeds, its settings, and what blinds them to edges.
CASES: dict[str, tuple[Any, int, dict[str, Any], dict[str, Any]]] = {
    "transfers": (
        transfers,
        3,
        TRANSACTIONS
        | {"architecture": "sage-mean", "layers": 3, "label_inputs": True}
        | {"learning_rate": 0.02, "stop_on": "metric"},
        OFF,
    ),
    "payments": (
        payments,
        3,
        TRANSACTIONS | {"architecture": "gine", "layers": 1},
        OFF | {"architecture": "gin"},
    ),
    "chameleon": (
        lambda number: load(DATA / "chameleon_filtered_directed.npz", split=str(number)),
        10,
        {"architecture": "gin", "norm": "batch", "head": "linear", "input_dropout": 0.5}
        | {"edge_statistics": False, "rounds": 2},
        OFF,
    ),
    "zinc": (lambda _: load(DATA / "zinc_smiles.csv"), 3, MOLECULES, OFF | {"architecture": "gin"}),
}


def row(name: str) -> str:
    read, repeats, settings, blind = CASES[name]
    datasets, cells = [read(seed) for seed in range(repeats)], []
    for changes in (blind, {}):
        named = COMMON | settings | changes
        scores = [Ensemble(**named, seed=s).fit(d).score(d) for s, d in enumerate(datasets)]
        cells.append(f"{statistics.mean(scores):.3f} ± {statistics.stdev(scores):.3f}")
    return f"| {name} | {datasets[0].metric} | `{settings['architecture']}` | {' | '.join(cells)} |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", default=list(CASES), choices=CASES)
    torch.set_num_threads(1)
    claim_process()
    print("| Data | Metric | Network | Plain graph | With its edges |\n|---|---|---|--:|--:|")
    for chosen in parser.parse_args().cases:
        print(row(chosen), flush=True)
