"""One function for each command. Each returns its JSON, and prints for people unless `quiet`."""

import json
import warnings
from pathlib import Path
from typing import Any

from ..data import DataWarning, InputError
from . import printing

type Flags = dict[str, Any]


def search(flags: Flags, quiet: bool) -> Flags:
    started = flags.pop("started")
    from .. import tuning

    with printing.live_progress() as progress:
        result = tuning.search(**_merged(flags, "data", "out"), progress=progress, started=started)
    if not quiet:
        printing.search_result(result)
    return result.to_json()


def train(flags: Flags, quiet: bool) -> Flags:
    from .. import tuning

    with printing.live_progress() as progress:
        result = tuning.train(**_merged(flags, "data", "out"), progress=progress)
    if not quiet:
        printing.train_result(result)
    return result.to_json()


def experiment(flags: Flags, quiet: bool) -> Flags:
    from .. import tuning

    if "data" in flags:
        flags["sources"] = dict(_pair("--data", "NAME=PATH", each) for each in flags.pop("data"))
    with printing.live_progress() as progress:
        result = tuning.experiment(**_merged(flags, "out"), progress=progress)
    if not quiet:
        printing.findings(result.models, result.verdict, f"{result.out}/report.html")
    return result.to_json()


def analyze(flags: Flags, quiet: bool) -> Flags:
    from .. import analysis

    findings = analysis.analyze(*flags.pop("studies"), **flags)
    if not quiet:
        printing.findings(findings.tables["models"], findings.verdict, findings.report)
    return findings.to_json()


def predict(flags: Flags, quiet: bool) -> Flags:
    from .. import tuning

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", category=DataWarning)
        frame = tuning.predict(**_flattened(flags))
    for note in frame.attrs["notes"]:
        printing.note(note)
    if not quiet:
        print(f"Wrote {len(frame):,} predictions to {flags['to']}")
    return {"to": flags["to"], "items": len(frame), "columns": list(frame), **frame.attrs}


def explain(flags: Flags, quiet: bool) -> Flags:
    from .. import tuning

    result = tuning.explain(**flags)
    for note in result["notes"]:
        printing.note(note)
    if not quiet:
        printing.explanation(result)
    return result


def sweep(flags: Flags, quiet: bool) -> Flags:
    from .. import tuning

    result = tuning.sweep(**_flattened(flags))
    if not quiet:
        columns = {"removed": "edges removed", "test": result["metric"], "test_std": "s.d."}
        printing.table(result["points"], columns)
    return result


def data(flags: Flags, quiet: bool) -> Flags:
    from ..data import load

    dataset = load(flags.pop("data"), **_flattened(flags))
    columns = {
        name: list(getattr(dataset.options, name)) for name in ("label", "numeric", "categorical")
    }
    columns["dates"] = [c.name for c in dataset.options.columns if c.kind == "date"]
    summary = dataset.summary() | {"columns": columns}
    if not quiet:
        printing.dataset(summary)
    return summary


def ui(flags: Flags, quiet: bool) -> None:
    from .ui import serve

    with serve(**flags) as servers:
        lines = [f"{name}: {address}" for name, address in servers.addresses.items()]
        print(json.dumps(servers.addresses) if quiet else "\n".join(lines), flush=True)
        printing.note("Press Ctrl-C to stop.")
        servers.wait()


def init(flags: Flags, quiet: bool) -> Flags:
    text = Path(__file__).with_name("search.yaml").read_text(encoding="utf-8")
    if flags["file"] == "-":
        print(text, end="")
        return {"text": text}
    try:
        with Path(flags["file"]).open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise InputError(f"{flags['file']} was not written: {error.strerror}.") from None
    if not quiet:
        print(f"Wrote it. Try: gnnboost search {flags['file']} --data demo --out runs/demo")
    return {"file": flags["file"]}


def _merged(flags: Flags, *required: str) -> Flags:
    """The file, overridden by `--set`, overridden by the other flags."""
    from ..tuning.options import read_file

    values = read_file(flags.pop("file")) if "file" in flags else {}
    values |= _assignments(flags.pop("set", [])) | _flattened(flags)
    for name in required:
        if values.get(name) is None:
            raise InputError(f"--{name} is required, unless the file gives it.")
        values[name] = str(values[name])
    return values


def _assignments(pairs: list[str]) -> Flags:
    from ..tuning.options import parse_yaml, setting_name

    values = {}
    for pair in pairs:
        name, text = _pair("--set", "KEY=VALUE", pair)
        spaced = text.replace(":", ": ") if text.startswith("{") else text  # allow {low:1,high:8}
        values[setting_name(name)] = parse_yaml(spaced, f"--set {pair}")
    return values


def _pair(flag: str, form: str, typed: str) -> tuple[str, str]:
    name, _, text = typed.partition("=")
    if not text:
        raise InputError(f"{flag} takes {form}, not '{typed}'.")
    return name, text


def _flattened(flags: Flags) -> Flags:
    """Column flags may repeat and may hold commas, which argparse leaves as nested lists."""
    return {
        name: [each for names in value for each in names] if isinstance(value, list) else value
        for name, value in flags.items()
    }
