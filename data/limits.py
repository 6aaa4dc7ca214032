"""Quick refusals of input that cannot fit in memory."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from .digits import significant
from .errors import InputError

MOST_INDICES = 2**31 - 1
_ALWAYS_UNPACKED_BYTES = 2**28
_MOST_EXPANSION = 200
_OWN_CGROUPS, _CGROUP_ROOT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
_LIMIT_FILES = {"": "memory.max", "memory": "memory.limit_in_bytes"}  # cgroup versions 2 and 1


def machine_memory() -> int:
    """The bytes that this process may use: the machine's, or its container's or job's limit."""
    limits = [int(psutil.virtual_memory().total)]
    for file in _limit_files():
        with suppress(OSError, ValueError):  # no such file, or it says "max"
            limits.append(int(file.read_text()))
    return min(limits)


def _limit_files() -> Iterator[Path]:
    """The limit of each cgroup above ours binds too, and a container sees its own as the root."""
    for line in _OWN_CGROUPS.read_text().splitlines() if _OWN_CGROUPS.exists() else []:
        _, controller, place = line.split(":", 2)
        if name := _LIMIT_FILES.get(controller):
            group = Path(place.lstrip("/"))
            yield from (_CGROUP_ROOT / controller / each / name for each in (group, *group.parents))


def require_memory(size: float, what: str) -> None:
    """Refuse `what` if its `size` in bytes is more than this machine has."""
    total = machine_memory()
    if size > total:
        raise InputError(
            f"{what} needs about {significant(size / 2**30, 3)} GiB of memory, "
            f"and this machine has {significant(total / 2**30, 3)} GiB."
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
    return min(by_ratio, machine_memory() // 4)
