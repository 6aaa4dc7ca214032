"""Times a command in a process of its own."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass
from typing import Any

GNNBOOST = (sys.executable, "-m", "gnnboost.cli")


@dataclass(frozen=True)
class Timed:
    seconds: float
    peak_megabytes: float
    output: str


def timed(*command: Any) -> Timed:
    started = time.perf_counter()
    with subprocess.Popen([*map(str, command)], stdout=subprocess.PIPE, text=True) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"This failed: {command}")
    return Timed(time.perf_counter() - started, usage.ru_maxrss / 1024, output)
