"""Every use of Ray's and Optuna's private names. Check each before widening a version range."""

import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from types import SimpleNamespace
from typing import Any
from unittest import mock

import optuna
from optuna.distributions import BaseDistribution

_MOST_NODE_SECONDS, _NO_PORT = 5, -1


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


@contextmanager
def tune_keeping_idle_workers() -> Iterator[None]:
    """Tune ends a worker that no trial is waiting for, and the next stage would start it again."""
    from ray.tune.utils.object_cache import _ObjectCache

    cache: Any = _ObjectCache()
    cache._max_num_objects = defaultdict(lambda: sys.maxsize)
    with mock.patch("ray.tune.execution.tune_controller._ObjectCache", return_value=cache):
        yield


def keep_ray_private(stack: ExitStack) -> None:
    """Until the stack closes, a Ray that starts here stays on loopback and reads a new token."""
    from ray._raylet import AuthenticationTokenLoader  # type: ignore[attr-defined]

    tokens = AuthenticationTokenLoader.instance()
    tokens.reset_cache()
    stack.callback(tokens.reset_cache)
    stack.enter_context(mock.patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False))
    # One machine needs no dashboard, autoscaler or forwarding of logs, and each is slow to start.
    for process in ("api_server", "monitor", "log_monitor"):
        stack.enter_context(mock.patch(f"ray._private.node.Node.start_{process}"))
    _start_node_sooner(stack)
    if sys.platform == "linux":  # where Ray's processes die with ours, whatever their group
        # A SIGTERM to our whole group would end them first, and we would wait for them in vain.
        apart = partial(subprocess.Popen, process_group=0)
        stack.enter_context(mock.patch("ray._private.services.ConsolePopen", apart))


def _start_node_sooner(stack: ExitStack) -> None:
    """Without the dashboard's agent, whose imports the node would wait a second for."""
    from ray import _raylet
    from ray._private import services, utils
    from ray._private.node import Node

    start_process, flag = services.start_ray_process, "--dashboard_agent_command="
    start_node: Any = Node.start_ray_processes
    # The node insists on an agent. This one waits for its pipe to close, as the real one does.
    idle = flag + subprocess.list2cmdline([sys.executable, "-S", "-c", "open(0).read()"])

    def without_agent(command: list[str], *more: Any, **named: Any) -> Any:
        changed = [idle if each.startswith(flag) else each for each in command]
        return start_process(changed, *more, **named)

    def until_registered(node: Any) -> None:
        for port in ("METRICS_AGENT", "METRICS_EXPORT", "DASHBOARD_AGENT_LISTEN"):
            name = getattr(_raylet, f"{port}_PORT_NAME")
            _raylet.persist_port(node.get_session_dir_path(), node.node_id, name, _NO_PORT)  # type: ignore[attr-defined]
        start_node(node)
        import ray.tune  # noqa: F401  (which is needed next, and takes as long as the node does)

        late = time.monotonic() + _MOST_NODE_SECONDS
        while time.monotonic() < late and not node.get_gcs_client().get_all_node_info():
            time.sleep(0.02)  # Ray itself would look once a second

    stack.enter_context(mock.patch.object(services, "start_ray_process", without_agent))
    stack.enter_context(mock.patch.object(Node, "start_ray_processes", until_registered))
    stack.enter_context(mock.patch.object(utils, "get_dashboard_dependency_error"))
