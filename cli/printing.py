"""What people read in the terminal. Results go to standard output, and progress to the other."""

import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.live import Live
from rich.table import Table

from ..data.digits import significant
from ..data.errors import listing

if TYPE_CHECKING:
    from ..tuning import Progress, SearchResult, TrainResult

_SECONDS_BETWEEN_LOG_LINES = 5
_MODEL_COLUMNS = {
    "model": "model", "validation": "validation", "test": "test", "test_std": "s.d.",
    "solvable": "solvable", "seconds": "seconds",
}  # fmt: skip


def _console(*, stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False)


def note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


@contextmanager
def live_progress() -> Iterator[Callable[["Progress"], None]]:
    """One line that updates itself in a terminal, and an occasional line in a log."""
    console, logged, last = _console(stderr=True), 0.0, ""
    with Live("", console=console, transient=True, auto_refresh=False) as live:

        def show(progress: "Progress") -> None:
            nonlocal logged, last
            if progress.note:
                note(progress.note)
            elif console.is_terminal:
                live.update(_status(progress), refresh=True)
            elif (line := _status(progress)) != last and (
                time.time() - logged > _SECONDS_BETWEEN_LOG_LINES or progress.done == progress.total
            ):
                logged, last = time.time(), line
                note(line)

        yield show


def _status(progress: "Progress") -> str:
    count = f"{progress.done}" + (f"/{progress.total}" if progress.total else "")
    parts = [f"{'Trials' if progress.stage == 'search' else 'Runs'} done: {count}"]
    if progress.best is not None:
        parts.append(f"best validation {significant(progress.best)}")
    if progress.seconds_left:
        parts.append(f"about {timedelta(seconds=round(progress.seconds_left))} left")
    return ", ".join(parts)


def table(rows: Sequence[Mapping[str, Any]], columns: Mapping[str, str], title: str = "") -> None:
    grid = Table(title=title, title_justify="left", box=box.SIMPLE_HEAD)
    for key, heading in columns.items():
        text = isinstance(rows[0][key], str)  # in a narrow terminal, names fold and numbers do not
        grid.add_column(
            heading, justify="left" if text else "right", overflow="fold", no_wrap=not text
        )
    for row in rows:
        grid.add_row(*(_cell(row[key], 3 if key == "seconds" else 4) for key in columns))
    _console().print(grid)


def _cell(value: Any, digits: int) -> str:
    if isinstance(value, float):
        return significant(value, digits)
    return "-" if value is None else str(value)


def _settings(values: Mapping[str, Any]) -> str:
    return " ".join(
        f"{n}={v:.3g}" if isinstance(v, float) else f"{n}={v}" for n, v in values.items()
    )


def _sentences(sentences: Sequence[str]) -> None:
    for sentence in sentences:
        print(sentence)


def search_result(result: "SearchResult") -> None:
    counts = ", ".join(f"{count} {name}" for name, count in result.trials.items() if count)
    _console().print(f"Trials: {counts}. Trial {result.best_trial} won: {_settings(result.best)}\n")
    columns = {name: name for name in result.blend[0]}
    del columns["refitted"]  # which the verdict says
    table(result.blend, columns, "The saved model")
    if result.pareto:
        columns = {name: name for name in ("trial", "validation", "seconds")}
        table(result.pareto, columns, "Pareto front")
    table(
        result.models, _MODEL_COLUMNS, f"The blend, the winner and its controls ({result.metric})"
    )
    _sentences([*result.verdict, *(f"Left out: {each}" for each in result.failed_seeds)])
    _files(result)


def _files(result: "SearchResult | TrainResult") -> None:
    print(f"\nModel:  {result.out}/model")
    if result.report:
        print(f"Report: {result.report}")


def train_result(result: "TrainResult") -> None:
    _console().print(_settings(result.settings))
    columns = {"validation": "validation", "test": "test", "test_std": "s.d."}
    columns |= {name: name for name in ("constant", "seeds", "epochs", "seconds")}
    table([result.to_json() | {"seconds": result.fit_seconds}], columns, result.metric)
    if result.splits:
        rows = [{"split": number, **scores} for number, scores in enumerate(result.splits)]
        table(rows, {name: name for name in rows[0]}, "The s.d. is over these splits")
    _sentences(result.verdict)
    _files(result)


def findings(models: Sequence[Mapping[str, Any]], verdict: Sequence[str], report: object) -> None:
    table(models, {"dataset": "dataset", **_MODEL_COLUMNS})
    _sentences(verdict)
    if report:
        print(f"\nReport: {report}")


def explanation(result: Mapping[str, Any]) -> None:
    names = {"column": "column", "of": "of"}
    tables = {
        f"{item['id']}: {item['output']} {significant(item['value'])}": item["columns"]
        for item in result.get("items", ())
    }
    for title, rows in (tables or {"": result.get("columns")}).items():
        if not rows:
            print("The data has no feature or edge columns.")
            return
        print(title, end="\n" * bool(title))
        table(
            rows,
            names
            | ({"effect": "effect"} if tables else {"change": "mean change", "share": "share"}),
        )


def dataset(summary: Mapping[str, Any]) -> None:
    lines = {
        "task": f"{summary['level']} {summary['task']}, scored by {summary['metric']}",
        **{name: f"{summary[name]:,}" for name in ("graphs", "nodes", "edges", "features")},
        "direction": "used (--undirected drops it)"
        if summary["directed"]
        else "none used (see --directed)",
        **{name: listing(names) for name, names in summary["columns"].items() if names},
        "classes" if summary["classes"] else "targets": (
            f"{len(summary['label_names'])}: {listing(summary['label_names'])}"
        ),
        **({} if summary.get("positive") is None else {"positive": summary["positive"]}),
        "split": ", ".join(f"{count:,} {part}" for part, count in summary["split"].items()),
        "unlabelled": f"{summary['unlabelled']:,}",
    }
    print(summary["name"])
    for name, text in [*lines.items(), *(("note", each) for each in summary["notes"])]:
        print(f"  {name:<12}{text}")
