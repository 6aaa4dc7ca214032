"""Runs default searches, and prints the tables of docs/results.md. Each part resumes.

`defaults` is a search with its final stage. `boosters` follows it: it tunes sequential boosters and
independent learners for the same time, and compares their winners. `samplers` sets the default
sampler and pruner against random search without pruning, on validation scores.
"""

import argparse
import json
import statistics
from concurrent.futures import ThreadPoolExecutor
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
    "facebook": "facebook",
    "proteins": "PROTEINS.zip",
    "moltox21": "ogbg_moltox21",
}
READING = {"facebook": {"label": "page_type"}}
SEQUENTIAL = {"samme-r": 0.1, "gradient": 0.5}  # with a shrinkage to start from
LEARNERS = 4
SAMPLERS = {"default": {}, "random": {"sampler": "random", "pruner": "none"}}


def run(*arguments: Any) -> Any:
    return json.loads(timed(*GNNBOOST, *arguments, "--json").output)


def source(name: str) -> dict[str, str]:
    return {"data": str(DATA / SOURCES[name]), **READING.get(name, {})}


def search(name: str, out: Path, time: str, **keys: Any) -> Any:
    lines = [f"{key}={json.dumps(value)}" for key, value in (source(name) | keys).items()]
    return run("search", "--out", out, "--time", time, "--set", *lines)


def side_by_side(name: str, out: Path, time: str, sides: dict[str, Any]) -> dict[str, Any]:
    """Searches without controls, at once and on a core each, so that both meet the same load."""

    def winner(side: str) -> Any:
        keys = sides[side] | {"seeds": 0, "report": False, "concurrency": 1}
        return search(name, out / side, time, **keys)["best"]

    with ThreadPoolExecutor(len(sides)) as pool:
        return dict(zip(sides, pool.map(winner, sides), strict=True))


def study_in(folder: Path) -> optuna.Study:
    return optuna.load_study(study_name=None, storage=f"sqlite:///{folder}/optuna.db")


def defaults(name: str, out: Path, time: str, seeds: int) -> list[str]:
    found = search(name, out, time, seeds=seeds)
    best, trials = found["best"], found["trials"]
    scores = [found["validation"], found["test"], *found["controls"].values()]
    return [
        f"{trials['complete'] + trials['pruned']}",
        f"`{best['architecture']}`, `{best['booster']}` x{best['rounds']}",
        *(f"{score:.3f}" for score in scores),
    ]


def leaders(study: optuna.Study) -> list[dict[str, Any]]:
    """The best boosted trial and the best unboosted one, without their rounds."""
    complete = study.get_trials(states=[optuna.trial.TrialState.COMPLETE])
    complete.sort(key=lambda trial: trial.value, reverse=study.direction.name == "MAXIMIZE")
    best: dict[bool, dict[str, Any]] = {}
    for trial in complete:
        best.setdefault(trial.params["booster"] in SEQUENTIAL, trial.params)
    return [{k: v for k, v in params.items() if k != "rounds"} for params in best.values()]


def boosters(name: str, out: Path, time: str, seeds: int) -> list[str]:
    """Both sides start from the same learners: the default search's best of either kind."""
    served = serving(load(DATA / SOURCES[name], **READING.get(name, {})).labels.task)
    sequential = [each for each in SEQUENTIAL if each in served]
    starts = leaders(study_in(out.parents[1] / "defaults" / name))
    boosted_starts = [
        start | {"booster": each, "shrinkage": SEQUENTIAL[each]}
        if start["booster"] != each
        else start
        for start in starts
        for each in (sequential if start["booster"] == "independent" else [start["booster"]])
    ]
    sides = {
        "boosted": {"booster": sequential, "start": boosted_starts},
        "independent": {
            "booster": "independent",
            "start": [start | {"booster": "independent"} for start in starts],
        },
    }
    found = side_by_side(name, out, time, {k: v | {"rounds": LEARNERS} for k, v in sides.items()})
    boosted, independent = found["boosted"], found["independent"]

    def against(control: dict[str, Any]) -> str:
        grid = {
            "datasets": {name: source(name)},
            "configurations": {"boosted": boosted, "independent": control},
        }
        (out / "grid.yaml").write_text(json.dumps(grid | {"seed": 1000, "report": False}))
        run("experiment", out / "grid.yaml", "--out", out / "final", "--seeds", seeds)
        tables = run("analyze", out / "final", "--no-report")
        (row,) = (each for each in tables["differences"] if each["against"] == "independent")
        scores = {model["model"]: model["test"] for model in tables["models"]}
        return (
            f"{scores['boosted']:.3f} against {scores['independent']:.3f} with self-training "
            f"{control['self_training']:g}: {row['difference']:+.3f} ({row['low']:+.3f} to "
            f"{row['high']:+.3f}), {row['outcome']}, at {row['cost_ratio']:.1f} times the cost"
        )

    weights = dict.fromkeys([independent["self_training"], boosted["self_training"], 0])
    return [
        f"`{boosted['architecture']}`, `{boosted['booster']}`, {boosted['self_training']:g}",
        *(against(independent | {"self_training": weight}) for weight in weights),
    ]


def samplers(name: str, out: Path, time: str, seeds: int) -> list[str]:
    """Neither side has the starting points, which are no sampler's work."""
    studies: dict[str, list[optuna.Study]] = {side: [] for side in SAMPLERS}
    for seed in range(seeds):
        folder = out / f"seed-{seed}"
        sides = {side: keys | {"start": [], "seed": seed} for side, keys in SAMPLERS.items()}
        for side in side_by_side(name, folder, time, sides):
            studies[side].append(study_in(folder / side))
    return [
        f"{statistics.mean(study.best_value for study in found):.3f} "
        f"({', '.join(f'{study.best_value:.3f}' for study in found)}) | "
        f"{statistics.mean(len(study.trials) for study in found):.0f}"
        for found in studies.values()
    ]


if __name__ == "__main__":
    parts = {part.__name__: part for part in (defaults, boosters, samplers)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("datasets", nargs="+", choices=SOURCES)
    parser.add_argument("--time", default="10m")
    parser.add_argument("--seeds", type=int, default=10, help="final seeds, or searches a side")
    parser.add_argument("--out", type=Path, default=Path("runs/accuracy"))
    options = parser.parse_args()
    for dataset in options.datasets:
        folder = options.out / options.part / dataset
        cells = parts[options.part](dataset, folder, options.time, options.seeds)
        print(f"| {' | '.join([dataset, *cells])} |", flush=True)
