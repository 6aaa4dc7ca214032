"""From a name, a path or an object to a validated dataset with its split."""

import os
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import Any, Unpack

from . import catalogue, tables
from .cache import cached
from .dataset import Dataset
from .errors import InputError, suggestion, validated
from .options import DataOptions, Reading
from .partition import partitioned
from .readers import images, networks, npz, objects, ogb, planetoid, superpixels, tu, zinc

# A name or a path; pandas frames; DGL, PyG or NetworkX graphs; or a `Dataset`.
type Source = str | os.PathLike[str] | Dataset | object

_FORMATS: tuple[ModuleType, ...] = (
    planetoid, npz, tu, ogb, zinc, superpixels, tables, networks, images,
)  # fmt: skip
_FIELD_OPTIONS = ("label", "ignore", "numeric", "categorical")
_TABLE_OPTIONS = (*_FIELD_OPTIONS, "nodes", "edges", "id", "source", "target", "smiles", "group")


def load(data: Source, /, **options: Unpack[Reading]) -> Dataset:
    """Read data of any kind into a checked dataset with its split.

    Args:
        data: A dataset's name, such as `cora`; a file or folder; a frame of molecules, or node,
            edge and perhaps graph frames in a tuple; DGL, PyG or NetworkX graphs; or a `Dataset`.
        **options: How to read it, such as `label`, `ignore`, `split` and `metric`. `docs/data.md`
            describes them all.

    Returns:
        The dataset. Its `notes` say what reading changed, left out or found suspect.

    Raises:
        InputError: The data cannot be used, or could be read in two ways. The message names the
            place and the cause.

    Example:
        >>> len(load("demo", split="70/15/15").split.train)
        630
    """
    return read(data, validated(DataOptions, options))


def read(data: Source, options: DataOptions) -> Dataset:
    name = os.fspath(data) if isinstance(data, str | os.PathLike) else None
    with _blamed_on(name or "The data"):
        dataset = _read_object(data, options) if name is None else _read_named(name, options)
        dataset = replace(dataset, metric=options.metric or dataset.metric)
        return dataset if options.predicting else partitioned(_direction_settled(dataset, options))


def _direction_settled(dataset: Dataset, options: DataOptions) -> Dataset:
    """Data to predict is then read the same way, whatever it suggests itself."""
    directed = dataset.edges.directed
    if options.directed not in (None, directed):
        raise InputError(f"these edges can only be read as {'un' * (not directed)}directed.")
    return replace(dataset, options=dataset.options.model_copy(update={"directed": directed}))


def _read_object(data: Any, options: DataOptions) -> Dataset:
    if isinstance(data, Dataset):
        _refuse_table_options(options)
        changes = {name: getattr(options, name) for name in ("split", "split_seed", "positive")}
        rules = min(options.rules, data.options.rules)
        return replace(data, options=data.options.model_copy(update=changes | {"rules": rules}))
    if tables.are_frames(data):
        return tables.read_frames(data, options)
    if networks.are_graphs(data):
        return networks.read_graphs(data, options)
    _refuse_table_options(options, but=_FIELD_OPTIONS)
    return objects.read(data, options)


def _read_named(text: str, options: DataOptions) -> Dataset:
    path = Path(text).expanduser()
    name = catalogue.spelling(text)
    # What is on disk comes first, but a folder that only shares a dataset's name does not.
    if found := (tables, path) if options.edges and path.exists() else _format_of(path):
        name = path.resolve().name if path.is_dir() else path.name.partition(".")[0]
    elif name in catalogue.GENERATED:
        _refuse_table_options(options)
        generated = cached(name, DataOptions(), catalogue.GENERATED[name])
        return replace(generated, name=name, options=options)
    elif download := catalogue.find(text):
        _refuse_table_options(options)
        with download.fetched() as place:
            return replace(_read_named(str(place), options), name=download.folder)
    if not found:
        raise InputError(_why_unreadable(path))

    reader, path = found
    if reader in (tables, networks):  # whose columns may give the split
        return replace(cached(path, options, lambda: reader.read(path, options)), name=name)
    _refuse_table_options(options)
    unsplit = options.model_copy(update={"split": None})
    dataset = cached(path, unsplit, lambda: reader.read(path, options))
    return replace(dataset, name=name, options=options)


def _format_of(path: Path) -> tuple[ModuleType, Path] | None:
    if not path.exists():
        return None
    for place in (path, path / "raw"):  # PyG keeps what it downloads in raw/
        for reader in _FORMATS:
            if reader.matches(place):
                return reader, place
    return None


def _why_unreadable(path: Path) -> str:
    if path.exists():
        return (
            "not a format that gnnboost reads. It reads node and edge tables, SMILES tables, "
            "SDF, GraphML, GML, Planetoid, TU and OGB folders, .npz graphs and images."
        )
    if len(path.parts) > 1 or path.suffix:
        return "no such file or folder."
    names = [*catalogue.GENERATED, *catalogue.downloads()]
    return f"no such file, folder or dataset. {suggestion(path.name, names)}"


def _refuse_table_options(options: DataOptions, but: Sequence[str] = ()) -> None:
    for name in _TABLE_OPTIONS:
        if getattr(options, name) and name not in but and not options.predicting:
            raise InputError(f"'{name}' is an option for tables, and this is not a table.")


@contextmanager
def _blamed_on(place: str) -> Iterator[None]:
    """Name the source in every complaint, and report damaged files as bad input."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
    except KeyError as error:
        raise InputError(f"{place}: a part is missing: {error.args[0]}.") from error
    except (OSError, EOFError, ValueError, IndexError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{place}: cannot be read: {error}") from error
    except MemoryError as error:
        raise InputError(f"{place}: too large for this machine's memory. {error}") from error
