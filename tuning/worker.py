"""The Ray Tune trainable: one whole ensemble, reported round by round."""

import gc
import os
import traceback
from dataclasses import dataclass
from typing import Any

import ray
import torch
from ray import tune

from ..boosting import DivergedError
from ..data import InputError
from ..data.process import claim_process
from .cluster import USERS_HOME
from .jobs import Failure, Job, Material, OutOfTimeError, Report, run_job
from .resources import Share

_materials: dict[Any, Material] = {}  # the last one, which a reused worker is likely to need again


@dataclass(repr=False)
class Parcel:
    """Carries an object through Tune, which keeps and logs everything it is given as it is."""

    content: Any

    def take(self) -> Any:
        content, self.content = self.content, None
        return content


def trainable(config: dict[str, Any], materials: dict[str, Any], share: Share) -> None:
    job: Job = config["job"].content
    os.environ["HOME"] = os.environ.get(USERS_HOME) or os.environ.get("HOME", "")
    try:
        device = _claim(share)
        for report in run_job(job, _material(materials[job.material]), device):
            report.tags["ray.node"] = ray.get_runtime_context().get_node_id()
            _send(report)
        return
    except OutOfTimeError:
        failure = Failure("The time ran out.", out_of_time=True)
    except (DivergedError, InputError) as error:
        failure = Failure(str(error))
    except Exception as error:
        failure = Failure(f"{type(error).__name__}: {error}", traceback.format_exc())
    _send(failure)


def _send(message: Report | Failure) -> None:
    tune.report({"parcel": Parcel(message)})


def _material(reference: Any) -> Material:
    """Ray copies the arrays to each node once, and its workers read that copy in place."""
    if reference not in _materials:
        _materials.clear()
        _materials[reference] = ray.get(reference)
    return _materials[reference]


def _claim(share: Share) -> str:
    """Hold this worker to its share, since Ray only keeps the books, and name its device."""
    claim_process()
    torch.set_num_threads(max(int(share.cpus), 1))
    if not (share.gpus and torch.cuda.is_available()):
        return "cpu"
    gc.collect()  # whatever an earlier trial on this worker left
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(float(share.gpus))
    return "cuda"
