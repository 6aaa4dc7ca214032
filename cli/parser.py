"""The commands and their flags. A flag that is not given is left to the library's default."""

import argparse
import difflib
from collections.abc import Callable
from typing import Any, NoReturn

from .flags import add_flags, names

Group = argparse._ActionsContainer


class _Parser(argparse.ArgumentParser):
    def __init__(self, **keywords: Any) -> None:
        super().__init__(argument_default=argparse.SUPPRESS, allow_abbrev=False, **keywords)
        self._derived: dict[str, Callable[[Any], Any]] = {}

    def derive(self, title: str, fields: Callable[[Any], Any]) -> None:
        """Flags that are added once this command is chosen, since their options load slowly."""
        self._derived[title] = fields

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"Error: {message}. See {self.prog} --help.\n")

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        while self._derived:
            from .. import data

            title, fields = self._derived.popitem()
            add_flags(self.add_argument_group(title), fields(data))
        parsed, unknown = super().parse_known_args(args, namespace)
        if unknown:
            flag = unknown[0].partition("=")[0]
            close = difflib.get_close_matches(flag, self._option_string_actions, n=1, cutoff=0.75)
            hint = f" (did you mean {close[0]}?)" if close else " (settings go after --set)"
            self.error(f"unexpected {flag}{hint}")
        return parsed, unknown


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="gnnboost", description="Search for boosted graph neural networks.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> _Parser:
        added: _Parser = commands.add_parser(
            name, help=summary, description=f"{summary[0].upper()}{summary[1:]}."
        )
        added.add_argument("--json", action="store_true", help="print one JSON object only")
        return added

    search = command("search", "find the best ensemble, or continue a search")
    _training_flags(search, "fresh seeds for the winner and its controls (10; 0 skips controls)")
    _search_flags(search.add_argument_group("the search"))
    _ray_flags(search.add_argument_group("where it runs"))
    _reading_flags(search)

    train = command("train", "train one configuration, without Ray")
    _training_flags(train, "how many seeds to train (1)")
    train.add_argument("--report", action="store_true", help="also write report.html")
    _device_flag(train)
    _reading_flags(train)

    experiment = command("experiment", "train a grid of datasets, architectures and configurations")
    add = experiment.add_argument
    add("grid", metavar="FILE.yaml|PRESET", help="a file, or thesis, chebnet or transferability")
    add("--only", nargs="+", action="extend", type=names, metavar="NAME", help="narrow the grid")
    add("--data-folder", metavar="FOLDER", help="look for datasets here before downloading")
    add("--data", nargs="+", action="extend", metavar="NAME=PATH", help="read a dataset from here")
    _run_flags(experiment, "seeds for each cell of the grid (10)")
    _ray_flags(experiment.add_argument_group("where it runs"))

    analyze = command("analyze", "find solvable sets and write report.html")
    analyze.add_argument(
        "studies", nargs="+", metavar="DIR", help="output folder, or parent run id"
    )
    analyze.add_argument("--out", metavar="DIR", help="where the report and tables go")
    analyze.add_argument("--no-report", dest="report", action="store_false", help="tables only")
    _tracking_flag(analyze)

    predict = command("predict", "write a saved model's predictions")
    _model_flags(predict)
    predict.add_argument("--to", required=True, metavar="FILE", help="a .csv or .parquet file")
    _layout_flags(predict)

    sweep = command("sweep", "score a saved model as more edges are removed")
    _model_flags(sweep)
    sweep.add_argument("--shares", type=_shares, metavar="0,0.5,1", help="of the edges to remove")
    sweep.add_argument("--repeats", type=int, metavar="N", help="random cuts for each share (3)")
    _reading_flags(sweep)

    data = command("data", "show what is read from a dataset")
    data.add_argument("data", metavar="D", help="a dataset's name or path")
    _reading_flags(data)

    ui = command("ui", "serve the MLflow UI and the Optuna dashboard on 127.0.0.1")
    ui.add_argument("out", metavar="DIR", help="an output folder")
    ui.add_argument("--mlflow-port", type=int, metavar="PORT", help="(5000)")
    ui.add_argument("--optuna-port", type=int, metavar="PORT", help="(8080)")
    _storage_flag(ui)
    _tracking_flag(ui)

    init = command("init", "write a commented search file")
    init.add_argument("file", nargs="?", default="search.yaml", help="(search.yaml; - prints it)")
    return parser


def _training_flags(parser: Group, seeds: str) -> None:
    add = parser.add_argument
    add("file", nargs="?", metavar="FILE.yaml", help="settings and options; flags override it")
    add("--data", metavar="D", help="a dataset's name (cora, demo ...) or path")
    add("--folds", type=int, metavar="K", help="cross-validate over K folds")
    _run_flags(parser, seeds)


def _run_flags(parser: Group, seeds: str) -> None:
    add = parser.add_argument
    add("--out", metavar="DIR", help="the folder for the results")
    add("--set", nargs="+", action="extend", metavar="KEY=VALUE", help="such as width=64")
    add("--seeds", type=int, metavar="N", help=seeds)
    add("--seed", type=int, metavar="N", help="the first seed (0)")
    _tracking_flag(parser)


def _search_flags(group: Group) -> None:
    add = group.add_argument
    add("--trials", type=int, metavar="N", help="trials in all, over every launch (30)")
    add("--time", metavar="10m", help="time for the trials in all, over every launch")
    add("--sampler", metavar="NAME", help="tpe (default), random, qmc, gp or nsga2")
    add("--pruner", metavar="NAME", help="median (default), halving, hyperband or none")
    add("--objective", metavar="NAME", help="score (default) or score-and-cost")
    add("--trial-seeds", type=int, metavar="N", help="seeds that each trial averages (1)")
    add("--confirm-seeds", type=int, metavar="N", help="more seeds for a trial that would lead")
    add("--control-trials", type=int, metavar="N", help="trials to tune each control (4)")
    _storage_flag(group)


def _ray_flags(group: Group) -> None:
    add = group.add_argument
    add("--address", help="auto joins the running Ray cluster; by default one is started here")
    add("--gpus-per-trial", type=float, metavar="SHARE", help="(0.25 where there are GPUs)")
    add("--cpus-per-trial", type=float, metavar="N", help="cores, and so threads (1)")
    add("--concurrency", type=int, metavar="N", help="the most trials at once (all that fit)")


def _reading_flags(parser: _Parser) -> None:
    parser.derive("reading the data", lambda data: data.DataOptions.model_fields)


def _layout_flags(parser: _Parser) -> None:
    def fields(data: Any) -> Any:
        return {name: data.DataOptions.model_fields[name] for name in data.options.LAYOUT}

    parser.derive("files, if laid out otherwise than in training", fields)


def _shares(text: str) -> tuple[float, ...]:
    return tuple(map(float, text.split(",")))


def _model_flags(parser: Group) -> None:
    parser.add_argument("model", metavar="DIR", help="an output folder, or a saved model")
    parser.add_argument("--data", required=True, metavar="D", help="a dataset's name or path")
    _device_flag(parser)


def _device_flag(group: Group) -> None:
    group.add_argument("--device", help="auto (default), cpu or cuda")


def _storage_flag(group: Group) -> None:
    group.add_argument("--storage", metavar="URI", help="a database for the Optuna study")


def _tracking_flag(group: Group) -> None:
    group.add_argument("--tracking-uri", metavar="URI", help="an MLflow server for the runs")
