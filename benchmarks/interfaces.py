"""Times `data`, `train`, `predict` and `analyze` from the command line and from Python, on tables
of three sizes; summaries and a blend's predictions on the same tables; and the analysis of
50 configurations x 10 seeds x 50,000 test items.
"""

import os
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from commands import GNNBOOST, timed
from workloads import random_graph

from gnnboost.analysis import analyze
from gnnboost.boosting import Ensemble
from gnnboost.boosting.saving import Saved, write_model
from gnnboost.data import load
from gnnboost.data.summaries import summaries_of
from gnnboost.store.launch import launch
from gnnboost.store.records import PREDICTIONS, Fit, Tag, encode_predictions
from gnnboost.tuning import predict, train

SETTINGS = {"architecture": "gcn", "width": 32, "rounds": 1, "epochs": 5}
BLENDED = ("gcn", "sage-mean", "gin", "cheb", "trees")


def write_tables(folder: Path, nodes: int) -> Path:
    random = np.random.default_rng(0)
    ids = pc.binary_join_element_wise(
        "user-", pa.array(random.permutation(nodes)).cast("string"), ""
    )
    table = {"id": ids, **{f"x{i}": random.normal(size=nodes).round(4) for i in range(8)}}
    table |= {name: random.choice(list("abcde"), nodes) for name in ("kind", "label")}
    ends = {
        name: ids.take(random.integers(nodes, size=10 * nodes)) for name in ("source", "target")
    }
    folder.mkdir()
    pyarrow.csv.write_csv(pa.table(table), folder / "nodes.csv")
    pyarrow.csv.write_csv(pa.table(ends), folder / "edges.csv")
    return folder


def seconds(call: Callable[..., Any], *arguments: Any, **keywords: Any) -> float:
    started = time.perf_counter()
    call(*arguments, **keywords)
    return time.perf_counter() - started


def write_models(scratch: Path) -> None:
    """A blend, and its trees alone: nearly all that they do is to compute summaries."""
    dataset = load(write_tables(scratch / "training", 2000))
    members = [Ensemble(**SETTINGS | {"architecture": name}).fit(dataset) for name in BLENDED]
    members[-1].save(scratch / "trees")
    write_model(scratch / "blend", Saved.blend([(1 / len(members), m.saved()) for m in members]))


def commands(scratch: Path, nodes: int) -> None:
    data, out = write_tables(scratch / f"tables-{nodes}", nodes), scratch / f"out-{nodes}"
    first = timed(*GNNBOOST, "data", data)
    print(f"{nodes:,} nodes: first read {first.seconds:.1f} s and {first.peak_megabytes:,.0f} MB")
    settings, to = [f"{name}={value}" for name, value in SETTINGS.items()], scratch / "p.csv"
    pairs = {
        "data": ([data], lambda: load(data)),
        "train": (
            ["--data", data, "--out", out, "--set", *settings],
            lambda: train(data, f"{out}-python", **SETTINGS),
        ),
        **{
            f"predict {model.name}": (
                [model, "--data", data, "--to", to],
                partial(predict, model, data, to),
            )
            for model in (out, scratch / "blend", scratch / "trees")
        },
        "analyze": ([out], lambda: analyze(out)),
    }
    for name, (arguments, call) in pairs.items():
        command = timed(*GNNBOOST, name.split()[0], *arguments).seconds
        print(f"  {name}: command {command:.1f} s, Python {seconds(call):.2f} s", flush=True)
    print(f"  summaries: Python {seconds(summaries_of, load(data)):.2f} s", flush=True)


def large_analysis(scratch: Path) -> None:
    """Logs made-up predictions through the real tracker, as a grid of 25 pairs of models."""
    dataset = load(random_graph(52_000, 52_000, 1, 4), split=[1000 / 52_000] * 2 + [50 / 52])
    random = np.random.default_rng(0)
    truth = np.eye(4)[
        dataset.labels.values[np.append(dataset.split.validation, dataset.split.test)]
    ]
    with launch(scratch / "grid", "experiment", {}, False, None) as launched:
        tracker = launched.tracker
        tracker.describe(dataset)
        for model in range(50):
            for seed in range(10):
                tags = {Tag.KIND: "final", Tag.CURRENT: "true", Tag.FAMILY: f"f{model // 2}"}
                tags[Tag.ROLE] = ("single", "boosted")[model % 2]
                params = {"rounds": 1 + model % 2, "booster": "gradient", "seed": seed}
                run = tracker.start(tracker.plan("made up", dataset, params, tags))
                fit = Fit(
                    seed, 0, dataset.split, truth + 2 * random.random(truth.shape, np.float32)
                )
                tracker.add_metrics(run, {"validation": 0.5, "test": 0.5, "seconds": 1})
                tracker.end(run, "complete", {}, {PREDICTIONS: encode_predictions(dataset, [fit])})
    command = timed(*GNNBOOST, "analyze", scratch / "grid", "--no-report").seconds
    called = seconds(analyze, scratch / "grid", report=False)
    print(f"50 x 10 x 50,000 analysis: command {command:.1f} s, Python {called:.1f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        os.environ["GNNBOOST_CACHE"] = name
        train("demo", Path(name) / "warm-up", **SETTINGS, report=True)
        write_models(Path(name))
        for size in (1000, 100_000, 1_000_000):
            commands(Path(name), size)
        large_analysis(Path(name))
