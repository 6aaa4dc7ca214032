"""A search as one would write it without gnnboost: DGL learners under stock Ray Tune,
`OptunaSearch` and the MLflow callback. `search.py` runs it with a file of configurations.
"""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch
from peers import Peer
from ray import tune
from ray.air.integrations.mlflow import MLflowLoggerCallback
from ray.tune.search.optuna import OptunaSearch

from gnnboost.boosting import Settings
from gnnboost.data import load
from gnnboost.tuning.execution import cluster


def trainable(config: dict[str, Any], data: str, fixed: dict[str, Any]) -> None:
    torch.set_num_threads(1)
    dataset = load(data)
    peer = Peer("dgl", dataset, Settings.of(fixed | config).for_dataset(dataset), "cpu")
    labels, total = dataset.labels.values[dataset.split.validation], 0
    for seed in range(config["rounds"]):
        total = total + peer.fit(seed).outputs("validation").softmax(1).numpy()
        tune.report({"accuracy": float(np.mean(total.argmax(1) == labels))})


def main(data: str, file: str, out: str) -> None:
    fixed, points = json.loads(Path(file).read_text())
    space = {name: tune.choice(sorted({point[name] for point in points})) for name in points[0]}
    with cluster.connected("local", []):  # only so that Ray stays on loopback
        tuner = tune.Tuner(
            tune.with_parameters(trainable, data=data, fixed=fixed),
            param_space=space,
            tune_config=tune.TuneConfig(
                search_alg=OptunaSearch(points_to_evaluate=points),
                metric="accuracy",
                mode="max",
                num_samples=len(points),
                reuse_actors=True,
            ),
            run_config=tune.RunConfig(
                storage_path=out,
                callbacks=[MLflowLoggerCallback(f"sqlite:///{out}/mlflow.db", experiment_name="a")],
                verbose=0,
            ),
        )
        results = tuner.fit()
    assert not results.num_errors
    print(np.mean([result.metrics["accuracy"] for result in results]))


if __name__ == "__main__":
    main(*sys.argv[1:])
