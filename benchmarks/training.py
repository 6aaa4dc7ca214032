"""Times training beside DGL and PyG, and prints the table of benchmarks/training.md.

Our time is a whole `Ensemble.fit`, with its preparation and its prediction of every item. A peer's
is its epochs alone. Both get an epoch of warm-up, except where that would be lost in the rest.
"""

import argparse
import statistics
import warnings
from collections import defaultdict
from typing import Any

import torch
from peers import PEERS, Peer, clock_for
from workloads import NOISE, WORKLOADS

from gnnboost.boosting import Ensemble, Settings
from gnnboost.data import Dataset
from gnnboost.data.process import claim_process

# PyG's ChebConv holds several edges-by-features tensors, which would not fit in memory here.
TOO_LARGE = {("coauthor-cs", "cheb", "pyg"), ("arxiv-sized", "cheb", "pyg")}
TOO_SLOW = {("coauthor-cs", "sage-pool")}  # over a minute an epoch for either peer


def time_ours(dataset: Dataset, settings: Settings, device: str) -> float:
    started = clock_for(device)()
    (stage,) = Ensemble(settings, device=device).staged_fit(dataset)
    return (clock_for(device)() - started) / stage.epochs


def time_peer(peer: Peer, enough_seconds: float) -> float:
    seconds = peer.fit(0, enough_seconds).epoch_seconds
    return statistics.mean(seconds[1:] or seconds)


def compare(name: str, dataset: Dataset, architecture: str, options: Any) -> float:
    settings = WORKLOADS[name].settings(dataset, architecture, **NOISE)
    libraries = [each for each in options.peers if (name, architecture, each) not in TOO_LARGE]
    peers = {each: Peer(each, dataset, settings, options.device) for each in libraries}
    theirs = {each: time_peer(peer, 1.0) for each, peer in peers.items()}
    faster = min(theirs, key=theirs.__getitem__)
    if dataset.edges.nodes < 15_000:  # kernels compile at first use, which shows on small data
        time_ours(dataset, settings.but(epochs=1), options.device)
    # Our runs stand on either side of the peer's, so that a drifting machine favours neither.
    runs = [time_ours(dataset, settings, options.device)]
    if theirs[faster] < options.peer_seconds / 2:
        theirs[faster] = time_peer(peers[faster], options.peer_seconds)
    while sum(runs) * settings.epochs < 2:
        runs.append(time_ours(dataset, settings, options.device))
    ours = statistics.mean(runs)
    ratio = min(theirs.values()) / ours
    cells = [f"{theirs[each] * 1e3:,.0f}" if each in theirs else "-" for each in PEERS]
    row = [name, architecture, *cells, f"{ours * 1e3:,.1f}", f"{ratio:.1f}"]
    print(f"| {' | '.join(row)} |", flush=True)
    return ratio


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workloads", nargs="+", default=list(WORKLOADS), choices=WORKLOADS)
    parser.add_argument("--architectures", nargs="+", help="by default, all of each workload's")
    parser.add_argument("--peers", nargs="+", default=list(PEERS), choices=PEERS)
    parser.add_argument("--peer-seconds", type=float, default=3, help="inf runs all the epochs")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    claim_process()
    warnings.simplefilter("ignore")
    Ensemble(rounds=1, epochs=2, device=options.device).fit("demo")  # loads the kernels

    print("| Data | Architecture | DGL ms | PyG ms | Our ms | Ratio |")
    print("|---|---|--:|--:|--:|--:|")
    ratios = defaultdict(list)
    for name in options.workloads:
        dataset = WORKLOADS[name].read()
        for architecture in options.architectures or WORKLOADS[name].architectures:
            if (name, architecture) in TOO_SLOW:
                continue
            ratios[WORKLOADS[name].group].append(compare(name, dataset, architecture, options))
    for group, found in ratios.items():
        mean = statistics.geometric_mean(found)
        print(f"{group}: geometric mean {mean:.1f}, least {min(found):.1f}")


if __name__ == "__main__":
    main()
