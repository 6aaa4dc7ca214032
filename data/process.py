"""Process-wide state, which only gnnboost's own programs may change."""

import ctypes
import platform
import sys
from pathlib import Path

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_MMAP_MAX = -1, -3, -4
_glibc: ctypes.CDLL | None = None


def claim_process() -> None:
    """For entry points: let training tune the allocator, and import from the working folder."""
    global _glibc
    _glibc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))


def keep_freed_memory(keep: bool) -> None:
    """By default glibc hands each large tensor back, and the next one faults its pages in again.

    That cannot be wholly undone, so this does nothing unless the process has been claimed.
    """
    if _glibc is not None:
        # These calls stop glibc adapting its thresholds, so leave them where it would end up.
        _glibc.mallopt(_M_MMAP_THRESHOLD, 2**25)
        _glibc.mallopt(_M_MMAP_MAX, 0 if keep else 65_536)
        _glibc.mallopt(_M_TRIM_THRESHOLD, -1 if keep else 2**26)
