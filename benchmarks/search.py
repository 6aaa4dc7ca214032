"""Times whole searches: `stock` against stock Ray Tune, `workers` two against one, `cores` the
same without Ray or any store, `overhead` a thousand trivial trials, and `start` the first trial.
"""

import argparse
import json
import random
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import optuna
import psutil
from commands import GNNBOOST, timed
from workloads import DATA

from gnnboost.tuning import Progress, search

CHOICES = {
    "architecture": ["cheb", "gcn"],
    "rounds": [1, 2, 3],
    "width": [32, 64, 128],
    "layers": [2, 3],
    "dropout": [0.3, 0.5, 0.7],
    "learning_rate": [0.005, 0.01, 0.02],
}


def configurations(count: int) -> list[dict[str, Any]]:
    chance, points = random.Random(0), {}
    while len(points) < count:
        point = {name: chance.choice(values) for name, values in CHOICES.items()}
        points[str(point)] = point
    return list(points.values())


def fixed_settings(epochs: int) -> dict[str, Any]:
    plain = {"cheb_order": 3, "edge_dropout": 0, "input_dropout": 0, "weight_decay": 5e-4}
    plain |= {"norm": "none", "residual": False, "feature_scaling": "row-norm", "self_training": 0}
    return {"booster": "independent", "epochs": epochs, "patience": epochs, **plain}


def our_search(out: Path, points: list[Any], epochs: int, *flags: Any) -> float:
    options = {"start": points, "trials": len(points), "pruner": "none", "seeds": 0}
    file = out.with_suffix(".yaml")
    file.write_text(json.dumps(CHOICES | fixed_settings(epochs) | options | {"report": False}))
    return timed(*GNNBOOST, "search", file, "--data", DATA / "cora", "--out", out, *flags).seconds


def stock(scratch: Path) -> None:
    points, epochs = configurations(30), 50
    ours = our_search(scratch / "ours", points, epochs)
    study = optuna.load_study(study_name=None, storage=f"sqlite:///{scratch}/ours/optuna.db")
    (scratch / "points.json").write_text(json.dumps([fixed_settings(epochs), points]))
    script = Path(__file__).with_name("stock_search.py")
    theirs = timed(
        sys.executable, script, (DATA / "cora").resolve(), scratch / "points.json", scratch
    )
    print(f"stock {theirs.seconds:.0f} s, ours {ours:.0f} s: {theirs.seconds / ours:.1f}x")
    mean = statistics.mean(trial.value for trial in study.trials)
    print(
        f"mean validation accuracy: stock {float(theirs.output.split()[-1]):.3f}, ours {mean:.3f}"
    )


def workers(scratch: Path) -> None:
    points = configurations(60)
    one, two = (our_search(scratch / f"w{n}", points, 200, "--concurrency", n) for n in (1, 2))
    print(f"one worker {one:.0f} s, two {two:.0f} s: {one / two:.2f}x")


_TRAIN_ALONE = """
import sys, torch
from gnnboost.boosting import Ensemble
torch.set_num_threads(1)
model = Ensemble(booster="independent", rounds=6, layers=3, epochs=200, patience=200)
print(list(model.staged_fit(sys.argv[1]))[-1].seconds)
"""


def cores(scratch: Path) -> None:
    """The most that a second worker could give on this machine."""

    def train(_: int) -> float:
        return float(timed(sys.executable, "-c", _TRAIN_ALONE, DATA / "cora").output)

    with ThreadPoolExecutor(2) as pool:
        alone, together = train(0), max(pool.map(train, range(2)))
    print(f"one process {alone:.1f} s, two at once {together:.1f} s: {2 * alone / together:.2f}x")


# It also runs under release 0.2.1, whose trial lives elsewhere.
_UNTIL_FIRST_REPORT = """
import gc, importlib, os, time
gc.set_threshold(100_000)
from gnnboost.cli import run
from gnnboost import tuning
place = "stages.trial" if os.path.isdir(f"{tuning.__path__[0]}/stages") else "trial"
trial = importlib.import_module(f"gnnboost.tuning.{place}").Trial
first = trial.on_report
def on_report(self, report):
    print("reported", time.time())
    return first(self, report)
trial.on_report = on_report
run()
"""


def start(scratch: Path) -> None:
    """Seconds until a trial of one epoch has reported."""
    waits = []
    for number in range(3):
        flags = "--trials", 1, "--seeds", 0, "--set", "epochs=1", "rounds=1"
        place, began = ("--data", DATA / "cora", "--out", scratch / f"s{number}"), time.time()
        said = timed(sys.executable, "-c", _UNTIL_FIRST_REPORT, "search", *place, *flags).output
        waits.append(float(said.split("reported")[1].split()[0]) - began)
    print(f"the first trial reports after {statistics.median(waits):.1f} s")


def overhead(scratch: Path) -> None:
    """Each trial trains one tiny learner for one epoch, so its time is nearly all bookkeeping."""
    fixed = {"architecture": "features", "booster": "independent", "rounds": 1, "epochs": 1}
    fixed |= {"width": 8, "layers": 1, "edge_dropout": 0, "weight_decay": 0}
    marks = {}

    def note(progress: Progress) -> None:
        if progress.stage == "search" and not progress.note:
            memory = psutil.Process().memory_info().rss / 2**20
            marks.setdefault(progress.done, (time.time(), memory))

    search("demo", scratch / "many", **fixed, trials=1000, seeds=0, report=False, progress=note)
    pace = (marks[1000][0] - marks[0][0]) / 1000
    memory = ", ".join(f"{marks[done][1]:.0f}" for done in (250, 500, 750, 1000))
    print(f"{pace * 1e3:.0f} ms a trial; driver {memory} MB by quarter")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (stock, workers, cores, overhead, start)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    with tempfile.TemporaryDirectory() as folder:
        for name in parser.parse_args().parts:
            parts[name](Path(folder))
