"""The key by which a stored run is recognised, so that its work is not done twice."""

import json
from collections.abc import Mapping
from typing import Any

from ..data.arrays import digest
from .records import TEST_WITHOUT_EDGES, Tag
from .runs import Run

_VERSION = "2:"
_IDENTIFYING = (Tag.KIND, Tag.DATA, Tag.SPLIT, Tag.FAMILY, Tag.ROLE, Tag.POSITIVE, Tag.SWEEP)


def trial_key(number: int) -> str:
    return f"trial-{number}"


def run_key(tags: Mapping[str, str], params: Mapping[str, str], neutral: Mapping[str, Any]) -> str:
    """A setting at its `neutral` value is left out, so a release that adds one changes no key."""
    settings = {n: v for n, v in params.items() if n not in neutral or v != str(neutral[n])}
    place = {name: tags[name] for name in _IDENTIFYING if tags.get(name)}
    return _VERSION + digest(json.dumps([place, settings], sort_keys=True))


def stored_key(run: Run, neutral: Mapping[str, Any]) -> str:
    """Version 1 hashed what was never logged, so its runs get their keys from what was."""
    if run.kind == "trial" or run.key.startswith(_VERSION):
        return run.key
    swept = [name for name in run.metrics if name.startswith(TEST_WITHOUT_EDGES)]
    shares = sorted(float(name.removeprefix(TEST_WITHOUT_EDGES)) for name in swept)
    return run_key(run.tags | {Tag.SWEEP: " ".join(map(str, shares))}, run.params, neutral)
