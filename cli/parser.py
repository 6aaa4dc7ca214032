"""The commands and their flags. A flag that is not given is left to the library's default."""

import argparse
import difflib
from typing import Any, NoReturn

from .flags import add_option_flags

_DATA = "a dataset's name (cora, demo ...) or path"


class _Parser(argparse.ArgumentParser):
    def __init__(self, **keywords: Any) -> None:
        super().__init__(argument_default=argparse.SUPPRESS, allow_abbrev=False, **keywords)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"Error: {message}. See {self.prog} --help.\n")

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        # Only for the command that was chosen, since the options take a moment to load.
        if command := self.prog.partition(" ")[2]:
            add_option_flags(self, command)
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

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        added = commands.add_parser(
            name, help=summary, description=f"{summary[0].upper()}{summary[1:]}."
        )
        added.add_argument("--json", action="store_true", help="print one JSON object only")
        return added

    search = command("search", "find the best ensemble, or continue a search")
    train = command("train", "train one configuration, without Ray")
    for add in (search.add_argument, train.add_argument):
        add("file", nargs="?", metavar="FILE.yaml", help="settings and options; flags override it")
        add("--data", metavar="D", help=_DATA)
    experiment = command("experiment", "train a grid of datasets, architectures and configurations")
    add = experiment.add_argument
    add("grid", metavar="FILE.yaml|PRESET", help="a file, or thesis, chebnet or transferability")
    add("--data", nargs="+", action="extend", metavar="NAME=PATH", help="read a dataset from here")
    for add in (search.add_argument, train.add_argument, experiment.add_argument):
        add("--out", metavar="DIR", help="the folder for the results")
        add("--set", nargs="+", action="extend", metavar="KEY=VALUE", help="such as width=64")

    analyze = command("analyze", "find solvable sets and write report.html")
    analyze.add_argument(
        "studies", nargs="+", metavar="DIR", help="output folder, or parent run id"
    )
    analyze.add_argument("--out", metavar="DIR", help="where the report and tables go")

    predict = command("predict", "write a saved model's predictions")
    _model_flags(predict)
    predict.add_argument("--to", required=True, metavar="FILE", help="a .csv or .parquet file")

    explain = command("explain", "rank the columns that a saved model relies on")
    _model_flags(explain)
    explain.add_argument(
        "--id", dest="ids", nargs="+", action="extend", metavar="ID", help="explain these items"
    )

    sweep = command("sweep", "score a saved model as more edges are removed")
    _model_flags(sweep)
    sweep.add_argument("--shares", type=_shares, metavar="0,0.5,1", help="of the edges to remove")
    sweep.add_argument("--repeats", type=int, metavar="N", help="random cuts for each share (3)")

    data = command("data", "show what is read from a dataset")
    data.add_argument("data", metavar="D", help=_DATA)

    ui = command("ui", "serve the MLflow UI and the Optuna dashboard on 127.0.0.1")
    ui.add_argument("out", metavar="DIR", help="an output folder")
    ui.add_argument(
        "--mlflow-port", type=int, metavar="PORT", help="(5000, or another if that is taken)"
    )
    ui.add_argument("--optuna-port", type=int, metavar="PORT", help="(8080, likewise)")

    init = command("init", "write a commented search file")
    init.add_argument("file", nargs="?", default="search.yaml", help="(search.yaml; - prints it)")
    return parser


def _shares(text: str) -> tuple[float, ...]:
    return tuple(map(float, text.split(",")))


def _model_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="DIR", help="an output folder, or a saved model")
    parser.add_argument("--data", required=True, metavar="D", help=_DATA)
