"""Quick refusals of input that cannot fit in memory."""

import gzip
import zlib
from pathlib import Path

import psutil

from .errors import InputError

MOST_INDICES = 2**31 - 1
_ALWAYS_UNPACKED_BYTES = 2**28
_MOST_EXPANSION = 200


def require_memory(size: float, what: str) -> None:
    """Refuse `what` if its `size` in bytes is more than this machine has."""
    total = psutil.virtual_memory().total
    if size > total:
        raise InputError(
            f"{what} needs about {size / 2**30:,.0f} GiB of memory, "
            f"and this machine has {total / 2**30:,.0f} GiB."
        )


def require_modest_expansion(path: Path, unpacked: int) -> None:
    """Refuse an archive of text that unpacks to far more than real data does."""
    if unpacked > _unpacking_limit(path):
        raise InputError(
            f"{path.name}: it expands to more than {_MOST_EXPANSION} times its size. "
            "If that is right, unpack it yourself and name the result."
        )
    require_memory(4 * unpacked, f"{path.name}: unpacking it")


def read_unpacked(path: Path) -> bytes:
    """The bytes of a file, or of what a `.gz` file holds."""
    if path.suffix.lower() != ".gz":
        require_memory(4 * path.stat().st_size, f"{path.name}: reading it")
        return path.read_bytes()
    try:
        with gzip.open(path) as file:
            content = file.read(_unpacking_limit(path) + 1)
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"{path.name}: the file is cut short or damaged ({error}).") from None
    require_modest_expansion(path, len(content))
    return content


def _unpacking_limit(path: Path) -> int:
    by_ratio = max(_ALWAYS_UNPACKED_BYTES, _MOST_EXPANSION * path.stat().st_size)
    return min(by_ratio, int(psutil.virtual_memory().total) // 4)
