"""The default search from the command line, on all cores: `on_time.py SECONDS FOLDER [TASK ...]`.

Each command has an empty cache, as a first one does. It resumes where it stopped.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from tasks import TASKS

ONCE = ("blend", "constant")


def searched(task: str, limit: str) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as scratch:
        flags = *TASKS[task].flags(), "--out", f"{scratch}/out", "--time", limit, "--json"
        command = sys.executable, "-m", "gnnboost.cli", "search", *flags
        variables, started = os.environ | {"GNNBOOST_CACHE": f"{scratch}/cache"}, time.time()
        done = subprocess.run(command, env=variables, stdout=subprocess.PIPE, check=True)
        seconds, result = time.time() - started, json.loads(done.stdout)
        assert Path(result["report"]).exists()
        assert Path(scratch, "out/model").exists()
    return result | {"seconds": seconds}


if __name__ == "__main__":
    limit, folder, *tasks = sys.argv[1:]
    Path(folder).mkdir(parents=True, exist_ok=True)
    print("| Task | Metric | Test score | Seconds | Trials | In the blend | Final seeds |")
    print("|---|---|--:|--:|--:|--:|--:|")
    for task in tasks or TASKS:
        if not (file := Path(folder, f"{task}-{limit}.json")).exists():
            file.write_text(json.dumps(searched(task, limit)))
        result = json.loads(file.read_text())
        seeds = [row["seeds"] for row in result["models"] if row["model"] not in ONCE]
        trials = result["trials"]["complete"] + result["trials"]["pruned"]
        print(
            f"| {task} | {result['metric']} | {result['test']:.3f} | {result['seconds']:.0f} "
            f"| {trials} | {len(result['blend'])} | {max(seeds, default=0)} |",
            flush=True,
        )
