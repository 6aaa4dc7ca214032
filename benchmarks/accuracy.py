"""Runs default searches, and prints the tables of docs/results.md. Each part resumes.

`defaults` is a search with its final stage. `boosters` tunes sequential boosters and independent
learners for the same time, and compares their winners. `samplers` sets the default sampler and
pruner against random search without pruning, on validation scores.
"""

import argparse
import json
import statistics
from pathlib import Path
from typing import Any

import optuna
from commands import GNNBOOST, timed
from workloads import DATA

from gnnboost.boosting.boosters import serving
from gnnboost.data import load

SOURCES = {
    "cora": "cora",
    "citeseer": "citeseer",
    "amazon-photo": "amazon_photo.npz",
    "coauthor-cs": "coauthor_cs.npz",
    "tolokers": "tolokers.npz",
    "molesol": "ogbg_molesol",
    "chameleon": "chameleon_filtered.npz",
    "mutag": "MUTAG.zip",
    "molbace": "ogbg_molbace",
}


def run(*arguments: Any) -> Any:
    return json.loads(timed(*GNNBOOST, *arguments, "--json").output)


def search(name: str, out: Path, time: str, *flags: Any) -> Any:
    return run("search", "--data", DATA / SOURCES[name], "--out", out, "--time", time, *flags)


def defaults(name: str, out: Path, time: str) -> list[str]:
    found = search(name, out, time)
    best, trials = found["best"], found["trials"]
    scores = [found["validation"], found["test"], *found["controls"].values()]
    return [
        f"{trials['complete'] + trials['pruned']} trials",
        f"{best['architecture']}, {best['booster']} x{best['rounds']}",
        *(f"{score:.3f}" for score in scores),
    ]


def boosters(name: str, out: Path, time: str) -> list[str]:
    served = serving(load(DATA / SOURCES[name]).labels.task)
    sequential = json.dumps([each for each in ("samme-r", "gradient") if each in served])
    tuning = ("--seeds", 0, "--set", "report=false")
    ranged = f"booster={sequential}", "rounds={low: 2, high: 8}"
    boosted = search(name, out / "boosted", time, *tuning, *ranged)["best"]
    alike = "booster=independent", f"rounds={boosted['rounds']}"
    independent = search(name, out / "independent", time, *tuning, *alike)["best"]

    models = {"boosted": boosted, "independent": independent}
    grid = {"datasets": {name: {"data": str(DATA / SOURCES[name])}}, "configurations": models}
    (out / "grid.yaml").write_text(json.dumps(grid | {"seed": 1000}))
    run("experiment", out / "grid.yaml", "--out", out / "final")
    (row,) = run("analyze", out / "final", "--no-report")["differences"]
    return [
        f"{boosted['booster']} x{boosted['rounds']}",
        f"self-training {boosted['self_training']:g} and {independent['self_training']:g}",
        f"{row['difference']:+.3f} ({row['low']:+.3f} to {row['high']:+.3f})",
        row["outcome"],
    ]


def samplers(name: str, out: Path, time: str) -> list[str]:
    sides = {"default": [], "random": ["--sampler", "random", "--pruner", "none"]}
    scores: dict[str, list[float]] = {side: [] for side in sides}
    for seed in (0, 10, 20):
        for side, flags in sides.items():
            folder = out / f"{side}-{seed}"
            search(
                name, folder, time, *flags, "--seed", seed, "--seeds", 0, "--set", "report=false"
            )
            study = optuna.load_study(study_name=None, storage=f"sqlite:///{folder}/optuna.db")
            scores[side].append(study.best_value)
    return [
        f"{side} {statistics.mean(found):.4f} ({', '.join(f'{each:.4f}' for each in found)})"
        for side, found in scores.items()
    ]


if __name__ == "__main__":
    parts = {part.__name__: part for part in (defaults, boosters, samplers)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("datasets", nargs="+", choices=SOURCES)
    parser.add_argument("--time", default="10m")
    parser.add_argument("--out", type=Path, default=Path("runs/accuracy"))
    options = parser.parse_args()
    for dataset in options.datasets:
        cells = parts[options.part](dataset, options.out / options.part / dataset, options.time)
        print(f"| {' | '.join([dataset, *cells])} |", flush=True)
