"""A grid of datasets x architectures x configurations x seeds, on Ray. It resumes."""

import os
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from ..boosting import Settings
from ..data import InputError, load
from ..data.catalogue import spelling
from ..data.errors import TrainingError, suggestion, validated
from ..store.folder import StudyFolder
from .finals import Entry, Finals
from .grid import Cells, Grid
from .jobs import Listener, Material, Plan, Progress, announce_notes, together
from .launch import launch
from .options import ExperimentOptions, Request, read_file
from .publishing import publish
from .resources import check_local_request

_PRESETS = Path(__file__).with_name("presets")
_SPARE_SEEDS = 3


@dataclass(frozen=True)
class ExperimentResult:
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
    progress: Listener | None = None,
    **named: Any,
) -> ExperimentResult:
    """Run the grid in a file, or the preset of that name. Keywords override all that it says."""
    listener = progress or (lambda _: None)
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

    materials, entries, rules = {}, [], StudyFolder(out).reading_rules()
    for name, cells in chosen.items():
        own = {k: v for k, v in (whole.datasets[name] or {}).items() if k not in Cells.model_fields}
        listed = own.pop("data", None)
        source = options.sources.get(name) or listed or _in_folder(name, options.data_folder)
        values = common | own | named | {"architecture": cells.architectures}
        request = Request.of(ExperimentOptions, values)
        dataset = replace(load(source, **request.reading, rules=rules), name=name)
        announce_notes(dataset, listener)
        materials[name] = Material(dataset, dataset.splits)
        overriding = {key: value for key, value in named.items() if key in request.settings}
        for family, configurations in cells.by_family().items():
            roles = {
                role: Settings.of(request.settings | changes | overriding).for_dataset(dataset)
                for role, changes in configurations.items()
            }
            # A sweep scores whole ensembles, so none can be the prefix of another.
            groups = [{r: s} for r, s in roles.items()] if options.sweep else _sharing_rounds(roles)
            entries += [Entry(name, each, family, sweep=options.sweep) for each in groups]

    with launch(out, "experiment", options.report, options.tracking_uri) as launched:
        finals = Finals(launched, materials, listener, _SPARE_SEEDS)
        finals.expected = len(entries) * options.seeds
        for material in materials.values():
            launched.tracker.describe(material)

        from .tune_runner import run_on_ray

        learners = sorted(each for each in {e.longest.architecture for e in entries} if ":" in each)
        plan = together(*(_cell(finals, entry, options, listener) for entry in entries))
        run_on_ray(plan, materials, options, learners, listener)
        for name in materials:
            finals.add_constant(name)
        folder = launched.folder.path
        findings = publish(launched, finals.run_ids, report=options.report)
    return ExperimentResult(
        findings.tables["models"], findings.verdict, finals.failed_seeds, str(folder)
    )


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


def _sharing_rounds(roles: dict[str, Settings]) -> list[dict[str, Settings]]:
    """Configurations that differ only in `rounds` are trained once, as prefixes of the longest."""
    groups: dict[str, dict[str, Settings]] = {}
    for role, settings in roles.items():
        groups.setdefault(settings.but(rounds=1).model_dump_json(), {})[role] = settings
    return list(groups.values())


def _cell(finals: Finals, entry: Entry, options: ExperimentOptions, listener: Listener) -> Plan:
    """One cell's seeds. A cell that cannot be trained is left out, and the rest go on."""
    try:
        yield from finals.plan(entry, options.seed, options.seeds)
    except TrainingError as error:
        for role in entry.roles:
            finals.records.pop((entry.material, entry.family, role), None)
        listener(Progress("final", note=f"Left out on {entry.material}: {error}"))
