"""Runs the accuracy suite and prints the tables of docs/results.md. It resumes where it stopped.

`new` and `old` are default searches by this version and by 0.2.1. They run side by side on a core
each, so that both meet the same load. The other parts are timed by the processor's clock, and
`measure.py` describes them.
"""

import argparse
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tables import TABLES
from tasks import SUITE, TASKS

USUAL_PARTS = ("new", "old", "kinds", "refit")
REFITTED = ("counties", "facebook")

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--parts", nargs="*", choices=[*USUAL_PARTS, "policies"], default=USUAL_PARTS)
parser.add_argument("--tasks", nargs="+", choices=TASKS, default=SUITE)
parser.add_argument("--splits", type=int, default=3, help="for each small set, up to 10")
parser.add_argument("--seconds", type=float, default=120, help="for each search")
parser.add_argument("--old", type=shlex.split, help="the Python of an installation of 0.2.1")
parser.add_argument("--jobs", type=int, default=2, help="measurements at once")
parser.add_argument("--out", type=Path, default=Path("runs/accuracy"))
options = parser.parse_args()
if "old" in options.parts and not options.old:
    parser.error("the part old needs --old")


def measure(part: str, task: str, split: int) -> bool:
    if (options.out / f"{part}-{task}-{split}.npz").exists():
        return True
    python = options.old if part == "old" else [sys.executable]
    arguments = (
        Path(__file__).with_name("measure.py"),
        part,
        task,
        split,
        options.seconds,
        options.out,
    )
    threads = {"OMP_NUM_THREADS": "1"}
    done = subprocess.run([*python, *map(str, arguments)], env=os.environ | threads, check=False)
    print(part, task, split, "failed" if done.returncode else "done", file=sys.stderr)
    return not done.returncode


options.out.mkdir(parents=True, exist_ok=True)
wanted = [
    (part, task, split)
    for split in range(options.splits)
    for task in options.tasks
    for part in options.parts
    if not split or (TASKS[task].varied_by and part in ("new", "old", "kinds"))
    if part != "refit" or task in REFITTED
]
with ThreadPoolExecutor(options.jobs) as pool:
    succeeded = list(pool.map(lambda each: measure(*each), wanted))
for table in TABLES:
    for line in table(options.out):
        print(line)
sys.exit(not all(succeeded))
