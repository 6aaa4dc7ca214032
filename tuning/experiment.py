"""A grid of datasets x architectures x configurations x seeds, on Ray. It resumes."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from ..boosting import Settings
from ..data import InputError
from ..data.catalogue import spelling
from ..data.errors import suggestion, validated
from ..store.launch import launch
from ..store.tracking import check_stores
from .execution.base import Executor
from .execution.resources import check_local_request
from .execution.starting import starting
from .grid import Cells, Grid
from .options import ExperimentOptions, Request, keywords, read_file
from .progress import Listener
from .publishing import NEUTRAL
from .stages.finals import Entry, Finals, Seeds
from .stages.flow import Context, Together

_PRESETS = Path(__file__).with_name("presets")


@dataclass(frozen=True)
class ExperimentResult:
    """What `experiment` measured.

    Attributes:
        models: A row of mean scores for each dataset, architecture and configuration.
        verdict: The conclusions, in plain sentences.
        failed_seeds: Each seed that failed, with its reason.
        out: The output folder, whose `tables/` has all the other figures.

    Example:
        >>> import pandas as pd
        >>> pd.DataFrame(experiment("grid.yaml", "runs/grid").models)
    """

    models: list[dict[str, Any]]
    verdict: list[str]
    failed_seeds: list[str]
    out: str

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


def experiment(
    grid: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    only: Sequence[str] | None = None,
    data_folder: str | None = None,
    sources: Mapping[str, str] | None = None,
    sweep: Sequence[float] | None = None,
    seeds: int | None = None,
    seed: int | None = None,
    report: bool | None = None,
    address: str | None = None,
    cpus_per_trial: float | None = None,
    gpus_per_trial: float | None = None,
    concurrency: int | None = None,
    tracking_uri: str | None = None,
    progress: Listener | None = None,
    executor: Executor | None = None,
    **settings: Any,
) -> ExperimentResult:
    """Train every cell of a grid on several seeds, or continue the experiment that `out` holds.

    A keyword overrides all that the grid's file says, and None leaves the choice to the file.

    Args:
        grid: A YAML file, or the preset "thesis", "chebnet" or "transferability".
        out: The folder for the runs, the tables and the report.
        only: The datasets, architectures or configurations to keep.
        data_folder: Is searched for datasets by name before anything is downloaded.
        sources: Paths to read datasets from, by their names in the grid.
        sweep: Also test each model with these shares of the edges removed.
        seeds: Seeds for each cell. By default 10.
        seed: The first of them. By default 0.
        report: Whether to write `report.html`, as is the default.
        address: "local", the default, starts a private Ray. "auto" joins a cluster.
        cpus_per_trial: Cores, and so threads, for each ensemble. By default 1.
        gpus_per_trial: Each ensemble's share of a GPU. By default 0.25 where there are GPUs.
        concurrency: The most ensembles at once. By default, all that fit.
        tracking_uri: An MLflow server for the runs, in place of the folder's own file.
        progress: Is called with a `Progress` whenever something has happened.
        executor: What trains the ensembles. By default Ray Tune.
        **settings: The grid's `datasets`, `architectures` or `configurations`; options of `load`;
            and settings of `Ensemble`, with one value each.

    Raises:
        InputError: The grid, a dataset or a setting cannot be used, or `out` holds another study.

    Example:
        >>> from gnnboost.tuning import experiment
        >>> experiment("thesis", "runs/thesis", only=["cora", "gcn"], seeds=3).verdict
    """
    named, listener = keywords(ExperimentOptions, locals()), progress or (lambda _: None)
    common = read_file(_grid_file(os.fspath(grid)))
    axes = {key: value for key, value in (common | named).items() if key in Grid.model_fields}
    common, named = ({k: v for k, v in each.items() if k not in axes} for each in (common, named))
    if "architecture" in common | named:
        raise InputError("An experiment lists its architectures under 'architectures'.")
    whole = validated(Grid, axes)
    families = [name for cells in whole.cells([]).values() for name in cells.architectures]
    options = Request.of(ExperimentOptions, common | named | {"architecture": families}).options
    chosen = whole.cells(options.only)
    check_local_request(options)
    for name in options.sources.keys() - whole.datasets.keys():
        raise InputError(
            f"This experiment has no dataset '{name}'. {suggestion(name, whole.datasets)}"
        )

    datasets, entries = {}, []
    for name, cells in chosen.items():
        own = {k: v for k, v in (whole.datasets[name] or {}).items() if k not in Cells.model_fields}
        listed = own.pop("data", None)
        source = options.sources.get(name) or listed or _in_folder(name, options.data_folder)
        values = common | own | named | {"architecture": cells.architectures}
        request = Request.of(ExperimentOptions, values)
        dataset = datasets[name] = replace(request.load(source, out, listener), name=name)
        overriding = {key: value for key, value in named.items() if key in request.settings}
        for family, configurations in cells.by_family().items():
            roles = {
                role: Settings.of(request.settings | changes | overriding).for_dataset(dataset)
                for role, changes in configurations.items()
            }
            # A sweep scores whole ensembles, so none can be the prefix of another.
            groups = [{r: s} for r, s in roles.items()] if options.sweep else _sharing_rounds(roles)
            entries += [
                Entry(name, each, family, optional=True, sweep=options.sweep) for each in groups
            ]

    used = {settings.architecture for entry in entries for settings in entry.roles.values()}
    learners = sorted(each for each in used if ":" in each)
    check_stores(options.tracking_uri)
    with (
        starting(executor, options, learners, listener) as get_executor,
        launch(out, "experiment", NEUTRAL, options.report, options.tracking_uri) as launched,
    ):
        executor = get_executor()
        context = Context(launched, datasets, listener, executor.clock)
        finals = Finals(context, range(options.seed, options.seed + options.seeds))
        finals.entries = len(entries)
        for dataset in datasets.values():
            launched.tracker.describe(dataset)
        executor.run(Together(*(Seeds(finals, entry) for entry in entries)), datasets)
        for name in datasets:
            finals.add_constant(name)
        findings, folder = finals.publish({}, None, options.report), str(launched.folder.path)
    models = findings.tables["models"]
    return ExperimentResult(models, findings.verdict, finals.failed_seeds, folder)


def _grid_file(name: str) -> Path:
    presets = {path.stem: path for path in _PRESETS.glob("*.yaml")}
    if Path(name).is_file() or Path(name).suffix:
        return Path(name)
    if name not in presets:
        raise InputError(f"There is no file or preset '{name}'. {suggestion(name, presets)}")
    return presets[name]


def _in_folder(name: str, folder: str | None) -> str | Path:
    """The file or folder in `folder` that has the dataset's name, else the name itself."""
    if folder is not None and not Path(folder).is_dir():
        raise InputError(f"{folder}: no such folder.")
    files = sorted(Path(folder).iterdir()) if folder else []
    return next((f for f in files if spelling(f.name.partition(".")[0]) == spelling(name)), name)


def _sharing_rounds(roles: Mapping[str, Settings]) -> list[dict[str, Settings]]:
    """Configurations that differ only in `rounds` are trained once, as prefixes of the longest."""
    groups: dict[str, dict[str, Settings]] = {}
    for role, settings in roles.items():
        groups.setdefault(settings.but(rounds=1).model_dump_json(), {})[role] = settings
    return list(groups.values())
