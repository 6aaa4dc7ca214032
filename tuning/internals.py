"""Every use of Ray's and Optuna's private names. Check each before widening a version range."""

import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from types import SimpleNamespace
from typing import Any
from unittest import mock

import optuna
from optuna.distributions import BaseDistribution

_MOST_NODE_SECONDS = 5


def contains(numbers: BaseDistribution, value: float) -> bool:
    return numbers._contains(value)


def suggest(trial: optuna.Trial, name: str, distribution: BaseDistribution) -> Any:
    return trial._suggest(name, distribution)


class SeededHyperband(optuna.pruners.HyperbandPruner):
    """Optuna deals trials into brackets by the study's name, and ours has a random part."""

    def __init__(self, seed: int, least_rounds: int, most_rounds: int, factor: int) -> None:
        super().__init__(least_rounds, most_rounds, factor)
        self._named: Any = SimpleNamespace(study_name=str(seed))

    def _get_bracket_id(self, study: optuna.Study, trial: optuna.trial.FrozenTrial) -> int:
        return super()._get_bracket_id(self._named, trial)


@contextmanager
def ray_as_a_guest() -> Iterator[None]:
    """A Ray that starts in this block leaves our signals, command line and folder alone."""
    constants = "ray._private.ray_constants"  # which read their variables when Ray was imported
    with (
        mock.patch(f"{constants}.RAY_ENABLE_UV_RUN_RUNTIME_ENV", False),
        # On SIGTERM, one handler would print a stack trace, and the other exit without a word.
        mock.patch(f"{constants}.RAY_DISABLE_FAILURE_SIGNAL_HANDLER", True),
        mock.patch("ray._private.utils.set_sigterm_handler"),
        # Ray would record our command line, which may hold a database's password.
        mock.patch("ray._private.utils.get_entrypoint_name", return_value="gnnboost"),
    ):
        yield


def tune_on_ready_workers() -> AbstractContextManager[Any]:
    """Tune gives its actors a variable for Lightning, and so no waiting worker would suit them."""
    return mock.patch.dict("ray.tune.execution.class_cache.DEFAULT_ENV_VARS", clear=True)


def keep_ray_private(stack: ExitStack) -> None:
    """Until the stack closes, a Ray that starts here stays on loopback and reads a new token."""
    from ray._private.node import Node
    from ray._raylet import AuthenticationTokenLoader  # type: ignore[attr-defined]

    def _until_registered(node: Any, start: Any = Node.start_ray_processes) -> None:
        """Ray itself would look for the node once a second."""
        start(node)
        late = time.monotonic() + _MOST_NODE_SECONDS
        while time.monotonic() < late and not node.get_gcs_client().get_all_node_info():
            time.sleep(0.02)

    tokens = AuthenticationTokenLoader.instance()
    tokens.reset_cache()
    stack.callback(tokens.reset_cache)
    stack.enter_context(mock.patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False))
    # One machine needs no dashboard, autoscaler or forwarding of logs, and each is slow to start.
    for process in ("api_server", "monitor", "log_monitor"):
        stack.enter_context(mock.patch(f"ray._private.node.Node.start_{process}"))
    # Told that the dashboard is not installed, the node's agent loads only what Ray needs.
    absent = mock.patch(
        "ray._private.utils.get_dashboard_dependency_error", return_value=ImportError()
    )
    stack.enter_context(absent)
    stack.enter_context(mock.patch.object(Node, "start_ray_processes", _until_registered))
    if sys.platform == "linux":  # where Ray's processes die with ours, whatever their group
        # A SIGTERM to our whole group would end them first, and we would wait for them in vain.
        apart = partial(subprocess.Popen, process_group=0)
        stack.enter_context(mock.patch("ray._private.services.ConsolePopen", apart))
