"""Trains the table of learning curves that `replay.py` reads: `curves.py FOLDER [TASK ...]`.

Each task gets its starting points, random points of its default space, and points near the starts.
A row's name seeds its draw, so tasks with like spaces have like rows. It resumes where it stopped.
"""

import json
import sys
import time
import zlib
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from tasks import REPLAYED, TASKS

from gnnboost.boosting import DivergedError
from gnnboost.data import Dataset
from gnnboost.data.summaries import summaries_of
from gnnboost.tuning.execution.jobs import Job, Limits, run_job
from gnnboost.tuning.space import moves
from gnnboost.tuning.space.defaults import default_space
from gnnboost.tuning.space.space import Space
from gnnboost.tuning.space.starts import default_starts
from gnnboost.tuning.space.traits import Traits

LEARNER_SECONDS, TRIAL_SECONDS = 20, 30  # as in a search of two minutes
SECONDS = {"near": 60, "random": 120}  # for each task
_MOVED = 0.3


def points(kind: str, space: Space, starts: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    for number in range(len(starts)) if kind == "start" else count():
        parent = {} if kind == "random" else starts[number % len(starts)]
        point: dict[str, Any] = {}
        for name, distribution in space.distributions.items():
            random = np.random.default_rng([number, zlib.crc32(f"{kind} {name}".encode())])
            if name not in parent:
                point[name] = moves.anywhere(distribution, random)
            elif kind == "near" and name not in ("architecture", "booster", "sequence", "rounds"):
                moved = random.random() < _MOVED
                point[name] = (
                    moves.near(distribution, parent[name], random) if moved else parent[name]
                )
            else:
                point[name] = parent[name]
        yield point


def train(dataset: Dataset, space: Space, point: dict[str, Any], seed: int, file: Path) -> None:
    settings = space.draw(lambda name, _: point[name]).for_dataset(dataset)
    job = Job("", settings.model_dump(), (seed,), limits=Limits(LEARNER_SECONDS, bars={}))
    reports = []
    try:
        for report in run_job(job, dataset, "cpu", time.process_time):
            reports.append(report)
            if report.took * (1 + 0.5 / report.rounds) > TRIAL_SECONDS:
                break
    except DivergedError:
        pass
    notes = {
        "params": space.drawn_part(point),
        "settings": job.settings,
        "seconds": [each.took for each in reports],
        "epochs": [each.metrics["epochs"] for each in reports],
        "scores": [each.score for each in reports],
        "early": reports[0].early if reports else {},
    }
    new = file.with_suffix(".new.npz")
    np.savez(new, outputs=[each.outputs[0] for each in reports], notes=json.dumps(notes))
    new.replace(file)


def fill(folder: Path, task: str, dataset: Dataset, share: float) -> None:
    traits = Traits(dataset)
    space = Space(default_space(traits))
    starts = space.drawn_parts(default_starts(traits))
    for kind in ("start", *SECONDS):
        spent = 0.0
        for number, point in enumerate(points(kind, space, starts)):
            if spent >= share * SECONDS.get(kind, np.inf):
                break
            if not (file := folder / f"{task}.{kind}.{number}.npz").exists():
                train(dataset, space, point, 0, file)
            spent += max(json.loads(str(np.load(file)["notes"]))["seconds"], default=1)


if __name__ == "__main__":
    (out := Path(sys.argv[1])).mkdir(parents=True, exist_ok=True)
    datasets = {task: TASKS[task].load(0) for task in sys.argv[2:] or REPLAYED}
    for dataset in datasets.values():
        summaries_of(dataset)
    for share in (0.5, 1):  # so that a table cut short has all its tasks
        for task, dataset in datasets.items():
            fill(out, task, dataset, share)
