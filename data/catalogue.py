"""Datasets by name: where each is published, and fetching it once into the cache."""

import importlib
import re
import shutil
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlretrieve

from . import generated
from .cache import cache_folder
from .dataset import Dataset
from .errors import InputError
from .limits import require_modest_expansion
from .readers import ogb, planetoid, zinc

GENERATED: dict[str, Callable[[], Dataset]] = {
    "demo": generated.demo,
    "homes": generated.homes,
    "cluster": generated.cluster,
}
_MNIST_MIRROR = "https://ossci-datasets.s3.amazonaws.com/mnist"  # the one that torchvision uses
_COMMON_TU_SETS = (
    "MUTAG", "ENZYMES", "PROTEINS", "DD", "NCI1", "NCI109", "PTC_MR", "COLLAB", "IMDB-BINARY",
    "IMDB-MULTI", "REDDIT-BINARY", "REDDIT-MULTI-5K",
)  # fmt: skip


@dataclass(frozen=True)
class Download:
    """A published dataset. Once fetched and unpacked, `folder` in the cache holds `files`."""

    folder: str
    files: tuple[str, ...]
    addresses: Callable[[], list[str]]  # asked of PyG or OGB only when a download is needed

    @contextmanager
    def fetched(self) -> Iterator[Path]:
        """What to read in the block: the dataset's one file, or its folder.

        A download that cannot be read is not kept. Files that were there before may be the user's.
        """
        folder = cache_folder() / self.folder
        new = not folder.exists()
        if not all((folder / name).exists() for name in self.files):
            self._fetch(folder)
        try:
            yield folder / self.files[0] if len(self.files) == 1 else folder
        except Exception as error:  # each format's library fails in its own way
            advice = f"If it is damaged, delete {folder}"
            if new:
                shutil.rmtree(folder)
                advice = "It was not kept, so try again"
            cause = str(error).rstrip(".")
            raise InputError(
                f"the download cannot be used: {cause}. {advice} to fetch it afresh."
            ) from error

    def _fetch(self, folder: Path) -> None:
        addresses = self.addresses()
        with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".download-") as name:
            scratch = Path(name)
            try:
                for address in addresses:
                    file = scratch / address.rpartition("/")[2].partition("?")[0]
                    _download(address, file)
                    if file.suffix == ".zip":
                        self._unpack(file)
                found = {wanted: next(scratch.rglob(wanted), None) for wanted in self.files}
                if None in found.values():
                    raise OSError("it did not hold the expected files")
            except (OSError, HTTPException, zipfile.BadZipFile) as error:
                raise InputError(
                    f"Could not download {self.folder}: {error}. Fetch {' and '.join(addresses)} "
                    f"yourself, and put {', '.join(self.files)} in {folder}."
                ) from None
            folder.mkdir(exist_ok=True)
            for wanted, place in found.items():
                if not (folder / wanted).exists():
                    shutil.move(str(place), folder / wanted)

    def _unpack(self, file: Path) -> None:
        with zipfile.ZipFile(file) as archive:
            require_modest_expansion(file, sum(each.file_size for each in archive.infolist()))
            if file.name not in self.files:
                archive.extractall(file.parent)


def _download(address: str, file: Path) -> None:
    """Unlike torch's downloader, `urlretrieve` fails if it gets less than the server announced."""
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), redirect_stdout=False) as progress:
        bar = progress.add_task(f"Downloading {file.name}")

        def show(blocks: int, block_size: int, size: int) -> None:
            progress.update(bar, completed=blocks * block_size, total=size if size > 0 else None)

        urlretrieve(address, file, show)


def _pyg(dataset: str, attribute: str = "url") -> str:
    datasets = importlib.import_module("torch_geometric.datasets")
    return str(getattr(getattr(datasets, dataset), attribute)).rstrip("/")


def _from_pyg(folder: str, dataset: str, *files: str) -> Download:
    return Download(folder, files, lambda: [f"{_pyg(dataset)}/{file}" for file in files])


def _planetoid(name: str) -> Download:
    return _from_pyg(name, "Planetoid", *(f"ind.{name}.{part}" for part in planetoid.SUFFIXES))


def _tu(name: str) -> Download:
    return _from_pyg(name, "TUDataset", f"{name}.zip")


def _superpixels(folder: str, file: str) -> Download:
    def addresses() -> list[str]:
        return [f"{_pyg('GNNBenchmarkDataset', 'root_url')}/{file}.zip"]

    return Download(folder, (f"{file}.pt",), addresses)


def _zinc() -> Download:
    def addresses() -> list[str]:
        return [_pyg("ZINC"), *(_pyg("ZINC", "split_url").format(part) for part in zinc.PARTS)]

    files = tuple(f"{part}.{kind}" for kind in ("pickle", "index") for part in zinc.PARTS)
    return Download("zinc", files, addresses)


def _mnist_images() -> Download:
    parts = ("images-idx3", "labels-idx1")
    files = tuple(f"{half}-{part}-ubyte.gz" for half in ("train", "t10k") for part in parts)
    return Download("mnist-images", files, lambda: [f"{_MNIST_MIRROR}/{file}" for file in files])


def _ogb(name: str) -> Download:
    return Download(name, ("raw", "split"), lambda: [ogb.published()[name]["url"]])


def downloads() -> dict[str, Download]:
    rows = [
        *map(_planetoid, ("cora", "citeseer", "pubmed")),
        _from_pyg("amazon-photo", "Amazon", "amazon_electronics_photo.npz"),
        _from_pyg("amazon-computers", "Amazon", "amazon_electronics_computers.npz"),
        _from_pyg("coauthor-cs", "Coauthor", "ms_academic_cs.npz"),
        _from_pyg("coauthor-physics", "Coauthor", "ms_academic_phy.npz"),
        _from_pyg("tolokers", "HeterophilousGraphDataset", "tolokers.npz"),
        *map(_tu, _COMMON_TU_SETS),
        _zinc(),
        _superpixels("mnist", "MNIST_v2"),
        _superpixels("cifar10", "CIFAR10_v2"),
        _mnist_images(),
        _ogb("ogbn-arxiv"),
        *(_ogb(name) for name in ogb.published() if name.startswith("ogbg-mol")),
    ]
    return {spelling(row.folder): row for row in rows}


def spelling(name: str) -> str:
    return name.lower().replace("_", "-")


def find(name: str) -> Download | None:
    """The download with this name. Any TU set is `tu:NAME`, so a mistyped path fetches nothing."""
    if match := re.fullmatch(r"tu:(\w[\w.-]*)", name, re.IGNORECASE):
        return _tu(match[1])
    return downloads().get(spelling(name))
