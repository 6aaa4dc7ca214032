"""The Ray Tune trainable: one whole ensemble, reported round by round."""

import gc
import io
import os
import threading
import time
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass, replace
from typing import Any

import ray
import torch
from ray import tune

from ...boosting.learners import Prepared
from ...boosting.runtime import cuda_works
from ...data import Dataset
from ...data.process import claim_process
from .cluster import USERS_HOME
from .jobs import Failure, run_job
from .resources import Share, memory_fraction

PARCEL = "gnnboost.parcel"  # in a config, the job less its settings; in a result, all the report
_MOST_PRINTED = 100_000
_datasets: dict[Any, Dataset] = {}  # the last one, which a reused worker is likely to need again
_spoilt = threading.Event()  # after a CUDA error, a process can use CUDA no more


@dataclass(repr=False)
class Parcel:
    """Carries an object through Tune, which keeps and logs everything it is given as it is."""

    content: Any

    def take(self) -> Any:
        content, self.content = self.content, None
        return content


def settings_of(config: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in config.items() if name != PARCEL}


def trainable(config: dict[str, Any], datasets: dict[str, Any], share: Share) -> None:
    if _spoilt.is_set():
        os._exit(1)  # Tune then gives this trial to a new worker
    job = replace(config[PARCEL].content, settings=settings_of(config))
    os.environ["HOME"] = os.environ.get(USERS_HOME) or os.environ.get("HOME", "")
    claim_process()
    Prepared.share_between_trials()
    printed = _Tail()
    try:
        with redirect_stdout(printed), redirect_stderr(printed):
            device = _claim(share)
            for report in run_job(job, _dataset(datasets[job.dataset]), device, time.time):
                report.tags["ray.node"] = ray.get_runtime_context().get_node_id()
                report.printed = printed.text
                tune.report({**report.metrics, "rounds": report.rounds, PARCEL: Parcel(report)})
    except Exception as error:
        if "CUDA error" in str(error):
            _spoilt.set()
        failure = replace(Failure.of(error), printed=printed.text)
        tune.report({"failure": failure.reason, PARCEL: Parcel(failure)})


class _Tail(io.StringIO):
    """Keeps the end of what is written to it."""

    text = ""

    def write(self, text: str) -> int:
        self.text = (self.text + text)[-_MOST_PRINTED:]
        return len(text)


def _dataset(reference: Any) -> Dataset:
    """Ray copies the arrays to each node once, and its workers read that copy in place."""
    if reference not in _datasets:
        _datasets.clear()
        _datasets[reference] = ray.get(reference)
    return _datasets[reference]


def _claim(share: Share) -> str:
    """Hold this worker to its share, since Ray only keeps the books, and name its device."""
    torch.set_num_threads(max(int(share.cpus), 1))
    if not (share.gpus and cuda_works()):
        return "cpu"
    gc.collect()  # whatever an earlier trial on this worker left
    torch.cuda.empty_cache()
    card = torch.cuda.get_device_properties(0).total_memory
    torch.cuda.set_per_process_memory_fraction(memory_fraction(share.gpus, card))
    return "cuda"
