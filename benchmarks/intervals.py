"""How often a search's 90% intervals hold the test labels: `intervals.py [SECONDS]`."""

import sys
import tempfile

from workloads import DATA

from gnnboost.boosting import Ensemble
from gnnboost.data import load
from gnnboost.tuning import search

TASKS = {
    "counties": {"label": "margin"},
    "adme.csv": {"label": "LOG HLM_CLint (mL/min/kg)", "split": "60/20/20"},
}

if __name__ == "__main__":
    for name, reading in TASKS.items():
        dataset = load(DATA / name, **reading)
        with tempfile.TemporaryDirectory() as out:
            search(dataset, out, time=[*sys.argv, 45][1], seeds=0, refit=False, report=False)
            lower, upper = Ensemble.load(out).predict_interval(dataset)
        test = dataset.split.test
        truth = dataset.labels.values[test, 0]
        covered = (lower[test] <= truth) & (truth <= upper[test])
        print(f"{name}: {covered.mean():.1%} of {len(test)} test items", flush=True)
