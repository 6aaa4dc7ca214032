"""Which of a folder's files hold the nodes, the edges and the graphs: by name, else by columns."""

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from itertools import permutations
from pathlib import Path

import pyarrow.compute as pc

from ..errors import InputError, listing
from ..options import DataOptions
from .files import read_tables
from .formats import SURE_TABLES, is_table, suffix_of
from .joining import find_join
from .table import SMILES_NAMES, Table

# In order of precedence, so that graph_edges.csv and graph_nodes.csv are not graph tables.
_ROLE_WORDS = {
    "edges": r"edge|(?<![a-z])links?(?![a-z])|\.cites",
    "nodes": r"node|vert|\.content",
    "graphs": "graph",
}
_PROSE = re.compile(r"readme|licen[cs]e|citation|notes?\b|requirements")
_MOST_TABLES = 12


def tables_by_role(path: Path, options: DataOptions) -> tuple[dict[str, Table], set[Path]]:
    """The tables, under nodes, edges and graphs or else under molecules, and the files read."""
    folder = path if path.is_dir() else path.parent
    given = {
        role: _named_file(folder, name)
        for role, name in (("nodes", options.nodes), ("edges", options.edges))
        if name
    }
    files = sorted(filter(_may_hold_data, path.iterdir())) if path.is_dir() else [path]
    files = [file for file in files if not any(map(file.samefile, given.values()))]
    named = given | _by_name({file: file.name for file in files}, given)
    rest = [file for file in files if file not in named.values()]
    if {"nodes", "edges"} <= named.keys():
        rest = []
    if len(rest) > _MOST_TABLES:
        raise _undecided([file.name for file in files])

    tables = {role: _main_sheet(read_tables(file, options)) for role, file in named.items()}
    others = [(table, file) for file in rest for table in _readable(file, options, len(files))]
    sheets = {i: t.name.partition(", sheet ")[2] for i, (t, _) in enumerate(others)}
    chosen = _by_name(sheets, tables)
    candidates = {i: table for i, (table, _) in enumerate(others) if i not in chosen.values()}
    tables |= {role: others[index][0] for role, index in chosen.items()}
    chosen |= _by_columns(tables, candidates, options)
    tables |= {role: others[index][0] for role, index in chosen.items()}
    used = {*named.values(), *(others[index][1] for index in chosen.values())}
    return {role: _with_header(table, role) for role, table in tables.items()}, used


def _main_sheet(tables: list[Table]) -> Table:
    """The largest, since a workbook often opens with a sheet that describes it."""
    table = max(tables, key=lambda each: each.rows * len(each.header))
    table.notes += [f"{each.name} is not read" for each in tables if each is not table]
    return table


def _named_file(folder: Path, name: str) -> Path:
    for file in (folder / Path(name).expanduser(), Path(name)):
        if file.is_file():
            return file
    raise InputError(f"there is no file {name}.")


def _may_hold_data(file: Path) -> bool:
    return file.is_file() and is_table(file) and not _PROSE.match(file.name.lower())


def _readable(file: Path, options: DataOptions, among: int) -> list[Table]:
    """A text file that is no table, beside enough others, is just a file in the folder."""
    try:
        tables = read_tables(file, options)
    except InputError:
        if suffix_of(file) in SURE_TABLES or among <= 2:
            raise
        return []
    written = ("id", "prediction")  # by gnnboost predict
    return [
        t for t in tables if not all(map(str.startswith, [*t.header, ""], written)) or among == 1
    ]


def _by_name[Key](names: dict[Key, str], taken: Collection[str]) -> dict[str, Key]:
    """The roles that a name settles. A name that is the role's own word beats one that holds it."""
    roles: dict[str, Key] = {}
    for role, words in _ROLE_WORDS.items():
        free = {key: name.lower() for key, name in names.items() if key not in roles.values()}
        fitting = [key for key, name in free.items() if re.search(words, name)]
        exact = [key for key in fitting if free[key].partition(".")[0] == role]
        enough = role != "graphs" or len(free) + len(roles) + len(taken) > 2
        if len(exact or fitting) == 1 and role not in taken and enough:
            roles[role] = (exact or fitting)[0]
    return roles


def _by_columns(
    known: dict[str, Table], others: dict[int, Table], options: DataOptions
) -> dict[str, int]:
    missing = [role for role in ("nodes", "edges") if role not in known]
    molecular = [i for i, t in others.items() if t.find([options.smiles or "", *SMILES_NAMES])]
    if not missing:
        return {}
    if not known and (len(others) == 1 or (len(molecular) == 1 and ", sheet " in others[0].name)):
        return {"molecules": (molecular or list(others))[0]}
    if len(missing) == len(others) == 1:
        return {missing[0]: next(iter(others))}
    fitting = []
    for indices in permutations(others, len(missing)):
        choice = dict(zip(missing, indices, strict=True))
        tables = known | {role: _with_header(others[index], role) for role, index in choice.items()}
        with suppress(InputError):
            if _joins(
                _with_header(tables["nodes"], "nodes"),
                _with_header(tables["edges"], "edges"),
                options,
            ):
                fitting.append(choice)
    if len(fitting) != 1:
        raise _undecided([table.name for table in (*known.values(), *others.values())])
    return fitting[0]


def _joins(nodes: Table, edges: Table, options: DataOptions) -> bool:
    """Whether the one has the columns that were named and distinct ids, which the other uses."""
    join = find_join(nodes, edges, options)
    wanted = [c.name for c in options.columns if not c.of_edges and c.kind != "indices"]
    has_columns = all(
        nodes.find([name]) for name in (wanted if options.predicting else options.label)
    )
    distinct = pc.count_distinct(nodes.text(join.id)).as_py() >= 0.99 * nodes.rows - 1
    ends = (edges.text(end) for end in (join.source, join.target))
    # A column of a few classes, numbered as the first nodes are, is not an end.
    varied = all(pc.count_distinct(end).as_py() > min(edges.rows, nodes.rows) / 20 for end in ends)
    listed = len(nodes.own_columns) == 2 and join.fit > 0
    return (join.fit >= 0.5 or listed) and has_columns and distinct and varied


def _undecided(names: list[str]) -> InputError:
    return InputError(
        f"cannot tell which of {listing(names)} holds the nodes and which the edges. "
        "Say so with --nodes and --edges."
    )


def _with_header(table: Table, role: str) -> Table:
    """A list without a header, with the names that its columns have by their places."""
    if any(table.header):
        return table
    width = len(table.header)
    header = [f"column_{place:0{len(str(width))}}" for place in range(1, width + 1)]
    if role == "edges":
        header[:2] = ["cited", "citing"] if ".cites" in table.name else ["source", "target"]
        header[2:] = ["weight"] if width == 3 else header[2:]
    else:
        header[0] = "smiles" if role == "molecules" else "id"
        header[-1] = "label" if width > 1 else header[-1]
    return replace(table, header=header[:width])
