"""Times ten seeds of a ten-round ensemble against as many PyG learners, on one GPU.

Each side runs in one process, and then in four that share the card. DGL's build on PyPI has no
CUDA, so PyG is the only peer. Reading, converting and warming up are not timed.
"""

import argparse
import multiprocessing
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import torch
from peers import Peer
from workloads import WORKLOADS

from gnnboost.boosting import Ensemble
from gnnboost.data.process import claim_process

CASES = {"cora": "gcn", "proteins-106": "cheb"}
PROCESSES = (1, 4)


def span(side: str, name: str, seeds: range, options: Any, ready: Any) -> tuple[float, float]:
    """When this process began and ended its seeds. All the processes begin together."""
    torch.set_num_threads(1)
    claim_process()
    warnings.simplefilter("ignore")
    dataset = WORKLOADS[name].read()
    settings = WORKLOADS[name].settings(dataset, CASES[name], booster="independent")
    peer = Peer("pyg", dataset, settings, options.device) if side == "pyg" else None

    def fit(seed: int, rounds: int) -> None:
        if peer is None:
            Ensemble(settings, rounds=rounds, seed=seed, device=options.device).fit(dataset)
            return
        for number in range(rounds):
            peer.fit(seed * rounds + number).score(dataset, "test")

    try:
        fit(0, rounds=1)
    finally:  # or a failure here would leave the other processes waiting
        ready.wait()
    started = time.time()
    for seed in seeds:
        fit(seed, options.rounds)
    return started, time.time()


def seconds(side: str, name: str, processes: int, options: Any) -> float:
    context = multiprocessing.get_context("spawn")  # CUDA does not survive a fork
    with context.Manager() as manager, ProcessPoolExecutor(processes, context) as pool:
        ready = manager.Barrier(processes)
        runs = [
            pool.submit(span, side, name, range(first, options.seeds, processes), options, ready)
            for first in range(processes)
        ]
        starts, ends = zip(*(run.result() for run in runs), strict=True)
    return max(ends) - min(starts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--workloads", nargs="+", default=list(CASES), choices=CASES)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--rounds", type=int, default=10)
    options = parser.parse_args()
    print("| Data | Processes | PyG s | Our s | Ratio |\n|---|--:|--:|--:|--:|")
    for name in options.workloads:
        for processes in PROCESSES:
            theirs, ours = (seconds(side, name, processes, options) for side in ("pyg", "ours"))
            row = [name, str(processes), *(f"{each:.1f}" for each in (theirs, ours, theirs / ours))]
            print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
