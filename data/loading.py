"""From a name, a path or an object to a validated dataset with its split."""

import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import Any

from . import catalogue, tables
from .cache import cached
from .dataset import Dataset
from .errors import InputError, suggestion, validated
from .options import DataOptions
from .readers import images, npz, objects, ogb, planetoid, superpixels, tu, zinc
from .splits import choose_split

_FORMATS: tuple[ModuleType, ...] = (planetoid, npz, tu, ogb, zinc, superpixels, tables, images)
_DEFAULT_RATIOS = {"node": "60/20/20", "graph": "80/10/10"}
_TABLE_OPTIONS = ("label", "id", "source", "target", "smiles", "ignore", "numeric", "categorical")


def load(data: Any, /, **options: Any) -> Dataset:
    """Read a dataset by name, by path, or from DGL, PyG or pandas objects.

    `options` are the fields of `DataOptions`. Raises `InputError` for anything unusable.
    """
    chosen = validated(DataOptions, options)
    named = isinstance(data, str | os.PathLike)
    with _blamed_on(os.fspath(data) if named else "The data"):
        dataset = _read_named(os.fspath(data), chosen) if named else _read_object(data, chosen)
        dataset = replace(dataset, metric=chosen.metric or dataset.metric)
        if chosen.predicting:
            return dataset
        usual = "0" if dataset.splits else _DEFAULT_RATIOS[dataset.level]
        recipe = dataset.options.split or usual
        split = choose_split(recipe, dataset.splits, dataset.labels, chosen.split_seed)
        # The recipe is spent: loading the result again must keep its split.
        spent = dataset.options.model_copy(update={"split": None})
        return replace(dataset, options=spent).with_split(split)


def _read_object(data: Any, options: DataOptions) -> Dataset:
    if isinstance(data, Dataset):
        _refuse_table_options(options)
        return replace(data, options=data.options.model_copy(update={"split": options.split}))
    if tables.are_frames(data):
        return tables.read_frames(data, options)
    _refuse_table_options(options, but="label")
    return replace(objects.read(data, options), options=options)


def _read_named(text: str, options: DataOptions) -> Dataset:
    path = Path(text).expanduser()
    name = catalogue.spelling(text)
    # What is on disk comes first, but a folder that only shares a dataset's name does not.
    if found := _format_of(path):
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
    if reader is tables:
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
            "Planetoid, TU and OGB folders, .npz graphs and images."
        )
    if len(path.parts) > 1 or path.suffix:
        return "no such file or folder."
    names = [*catalogue.GENERATED, *catalogue.downloads()]
    return f"no such file, folder or dataset. {suggestion(path.name, names)}"


def _refuse_table_options(options: DataOptions, but: str = "") -> None:
    for name in _TABLE_OPTIONS:
        if getattr(options, name) and name != but and not options.predicting:
            raise InputError(f"'{name}' chooses a table's column, and this is not a table.")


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
