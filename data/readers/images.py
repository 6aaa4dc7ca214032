"""Images as graphs: SLIC superpixels joined to their nearest, or a lattice of pixels."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from ..arrays import Array
from ..dataset import Dataset
from ..errors import InputError
from ..features import Features
from ..label_rules import labels_from_array
from ..labels import Labels
from ..limits import read_unpacked, require_memory
from ..options import DataOptions
from .common import joined_graphs

_PICTURES = (".png", ".jpg", ".jpeg", ".bmp")
_NEAREST = 8
_GREY_SLIC = {"n_segments": 75, "compactness": 0.25}
_COLOUR_SLIC = {"n_segments": 150, "compactness": 10.0}


def matches(path: Path) -> bool:
    return bool(_idx_files(path) or _pictures(path))


def read(path: Path, options: DataOptions) -> Dataset:
    """A folder of IDX files, or of pictures in one subfolder for each class."""
    if files := _idx_files(path):
        names = [f.name.replace("images", "labels").replace("idx3", "idx1") for f in files]
        labels = None if options.predicting else np.concatenate([_idx(path / n) for n in names])
        return from_arrays(np.concatenate([_idx(file) for file in files]), labels, options)

    from skimage.io import imread

    files = _pictures(path)
    pictures = [imread(file) for file in files]
    for file, picture in zip(files, pictures, strict=True):
        if picture.shape != pictures[0].shape:
            raise InputError(f"{file} is {picture.shape}, and {files[0]} is {pictures[0].shape}.")
    classes, codes = np.unique([file.parent.name for file in files], return_inverse=True)
    return replace(
        from_arrays(np.stack(pictures), None, options),
        labels=Labels("classification", codes, tuple(classes.tolist())),
        ids=np.array([file.relative_to(path).as_posix() for file in files], object),
    )


def from_arrays(images: Array, labels: Array | None, options: DataOptions) -> Dataset:
    """`images` has shape (count, height, width), with colour channels last if it has any."""
    if images.ndim not in (3, 4):
        raise InputError(f"images must be (count, height, width[, channels]), not {images.shape}.")
    require_memory(100 * images.size, "turning these images into graphs")
    scale = np.iinfo(images.dtype).max if images.dtype.kind == "u" else 1
    images = images.reshape(*images.shape[:3], -1).astype(np.float32) / scale
    images = images[..., : 1 if images.shape[3] < 3 else 3]  # transparency is not colour
    if options.images == "lattice":
        ends = [_lattice(*images.shape[1:3])] * len(images)
        features = list(images.reshape(len(images), -1, images.shape[3]))
    else:
        features = [_superpixels(image) for image in images]
        ends = [_nearest(each[:, -2:]) for each in features]
    edges, _ = joined_graphs(ends, [len(each) for each in features])
    found, notes = (
        (Labels.unknown(len(images)), []) if labels is None else labels_from_array(labels, options)
    )
    return Dataset(
        edges,
        Features.of(edges.nodes, np.concatenate(features)),
        found,
        "graph",
        notes=tuple(notes),
    )


def _idx_files(path: Path) -> list[Path]:
    return sorted(path.glob("*images?idx3-ubyte*"))


def _pictures(path: Path) -> list[Path]:
    def within(pattern: str) -> list[Path]:
        return sorted(file for file in path.glob(pattern) if file.suffix.lower() in _PICTURES)

    return within("*/[!.]*") or within("[!.]*")


def _idx(path: Path) -> Array:
    content = read_unpacked(path)
    if content[:3] != b"\0\0\x08":
        raise InputError(f"{path.name}: not an IDX file of bytes.")
    shape = np.frombuffer(content, ">u4", count=content[3], offset=4)
    return np.frombuffer(content, np.uint8, offset=4 + shape.nbytes).reshape(shape.tolist())


def _lattice(height: int, width: int) -> Array:
    grid = np.arange(height * width, dtype=np.int32).reshape(height, width)
    across = [grid[:, :-1].ravel(), grid[:, 1:].ravel()]
    down = [grid[:-1].ravel(), grid[1:].ravel()]
    return np.hstack([across, down])


def _superpixels(image: Array) -> Array:
    """One row for each segment: its mean colour, then its centre as a share of the image."""
    from skimage.segmentation import slic

    settings = dict(_GREY_SLIC if image.shape[2] == 1 else _COLOUR_SLIC)
    most = settings["n_segments"]
    # SLIC treats the count as a hint, so ask for fewer until it is kept.
    while (segments := slic(image, **settings, start_label=0).ravel()).max() >= most:
        settings["n_segments"] = int(0.9 * settings["n_segments"])
    places = np.indices(image.shape[:2]).reshape(2, -1) / max(image.shape[:2])
    columns = [*image.reshape(len(segments), -1).T, *places]
    sums = np.stack([np.bincount(segments, column) for column in columns], axis=1)
    sizes = np.bincount(segments)[:, None]
    means: Array = sums / sizes
    return means.astype(np.float32)


def _nearest(centres: Array) -> Array:
    distances = ((centres[:, None] - centres) ** 2).sum(axis=2)
    np.fill_diagonal(distances, np.inf)
    nearest = np.argsort(distances, axis=1, kind="stable")[:, : min(_NEAREST, len(centres) - 1)]
    return np.stack([np.repeat(np.arange(len(centres)), nearest.shape[1]), nearest.ravel()])
