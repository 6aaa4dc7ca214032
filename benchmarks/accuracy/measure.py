"""One measurement, in a process of its own: `measure.py PART TASK SPLIT SECONDS FOLDER`.

Each part gives the outputs of some models for all items. Those for the items that it holds out
are saved, with their labels. The part `old` is run by release 0.2.1.
"""

import json
import shutil
import sys
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from tasks import TASKS

from gnnboost.boosting import Ensemble
from gnnboost.data import Dataset, load
from gnnboost.tuning import search

_QUIET = {"seeds": 0, "report": False}
_BLANK_SHARE = 0.2
_ROUND_SHARE = 1 / 6  # of the time, as in a search
Found = dict[str, Any]


def old(dataset: Dataset, seconds: float, out: Path, **more: Any) -> Found:
    """The saved model of a search with one worker."""
    result = search(dataset, out, time=seconds, **_QUIET | {"concurrency": 1} | more)
    model, notes = Ensemble.load(out), {"validation": result.validation, "trials": result.trials}
    return {"model": model.outputs(dataset), "notes": notes | _make_up(model)}


def new(dataset: Dataset, seconds: float, out: Path) -> Found:
    return old(dataset, seconds, out, refit=False)


def kinds(dataset: Dataset, seconds: float, out: Path) -> Found:
    """Trees, boosting across kinds, the kinds' plain mean, and the best kind at equal cost."""
    from gnnboost.tuning.space.defaults import default_space
    from gnnboost.tuning.space.starts import boosted_start
    from gnnboost.tuning.space.traits import Traits

    fixed = {
        n: v for n, v in default_space(Traits(dataset)).items() if not isinstance(v, list | dict)
    }
    settings = boosted_start(Traits(dataset)) | fixed
    found = {
        "trees": _fit(dataset, np.inf, architecture="trees", booster="independent", rounds=1)[0]
    }
    limit, names = _ROUND_SHARE * seconds, settings["sequence"].split("+")
    found["boosted"], cost = _fit(dataset, limit, **settings)
    alone = {
        name: _fit(dataset, limit, **settings | {"sequence": name, "rounds": 1})[0]
        for name in names
        if name != "propagation"  # which only corrects the others
    }
    found["mean"] = np.mean(list(alone.values()), axis=0)
    best = max(
        alone, key=lambda name: dataset.scorer.gain(dataset.score(alone[name], "validation"))
    )
    best = settings["architecture"] if best == "architecture" else best
    many = settings | {"architecture": best, "booster": "independent", "rounds": 1000}
    found["independent"], spent = _fit(dataset, limit, cost, **many)
    return found | {"notes": {"best": best, "cost": cost, "independent cost": spent}}


def refit(dataset: Dataset, seconds: float, out: Path) -> Found:
    """A fifth of the labels are blanked before the search, and predicted after it."""
    known, rows = np.flatnonzero(dataset.labels.known), np.arange(dataset.items)
    blanks = np.random.default_rng(0).permutation(known)[: int(_BLANK_SHARE * len(known))]
    rows[blanks] = -1
    blanked = load(replace(dataset, labels=dataset.labels.take(rows), splits=()))
    _inline(blanked, seconds, out, refit=True)
    folders = {"before": "model-before-refit", "after": "model"}
    found = {name: Ensemble.load(out / each).outputs(blanked) for name, each in folders.items()}
    return found | {"items": blanks}


def policies(dataset: Dataset, seconds: float, out: Path) -> Found:
    """The default search in a tenth and a half of the time that random search is given."""
    from gnnboost.data.summaries import summaries_of

    summaries_of(dataset)
    unpruned = {"sampler": "random", "pruner": "none"}
    found: Found = {"notes": {}}
    for name, share, more in (
        ("tenth", 0.1, {}),
        ("half", 0.5, {}),
        ("random", 1, unpruned | {"start": []}),
        ("random from starts", 1, unpruned),
    ):
        found["notes"][name] = _inline(dataset, share * seconds, out / name, refit=False, **more)
        found[name] = Ensemble.load(out / name).outputs(dataset)
    return found


def _inline(dataset: Dataset, seconds: float, out: Path, **more: Any) -> float:
    """The validation score of a search in this process, timed by the processor's clock."""
    from gnnboost.tuning.execution.inline import Inline

    executor = Inline(clock=time.process_time)
    return search(dataset, out, time=seconds, executor=executor, **_QUIET, **more).validation


def _fit(dataset: Dataset, limit: float, enough: float = np.inf, **settings: Any) -> Any:
    """Outputs and processor seconds. A round may take `limit`, and none starts after `enough`."""
    first = last = time.process_time()

    def time_used() -> float:
        return (time.process_time() - last) / limit

    for stage in Ensemble(**settings).staged_fit(dataset, time_used):
        outputs, last = stage.outputs, time.process_time()
        if last - first >= enough:
            break
    return outputs, last - first


def _make_up(model: Ensemble) -> dict[str, Any]:
    members = getattr(model, "members", None) or [(1.0, model)]
    rounds = [[each.architecture for each in member.description.rounds] for _, member in members]
    return {"members": [[weight, *each] for (weight, _), each in zip(members, rounds, strict=True)]}


if __name__ == "__main__":
    part, task, split, seconds, folder = sys.argv[1:]
    dataset, stem = TASKS[task].load(int(split)), Path(folder) / f"{part}-{task}-{split}"
    shutil.rmtree(stem, ignore_errors=True)  # a search that was cut short has had other time
    found = globals()[part](dataset, float(seconds), stem)
    items, notes = found.pop("items", dataset.split.test), found.pop("notes", {})
    notes |= {"metric": dataset.metric, "split": dataset.split.fingerprint}
    arrays = {name: outputs[items] for name, outputs in found.items()}
    np.savez(f"{stem}.new", **arrays, labels=dataset.labels.values[items], notes=json.dumps(notes))
    Path(f"{stem}.new.npz").replace(f"{stem}.npz")
    shutil.rmtree(stem, ignore_errors=True)
