"""When two spellings mean one value, as `10.0` and `10` or `YES` and `Yes` do."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from .arrays import Array

_NUMBER = re.compile(r"\+?(-?)0*(\d+)(?:[.,](\d*?)0*)?")
_ZERO_FRACTION = re.compile(r"(?<=\d)[.,]0{1,2}$")
_TRUTH = {"true": "1", "false": "0"}


def plain(name: str) -> str:
    """A column's name without the differences of case and spacing that files introduce."""
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFC", name).strip().casefold())


def without_zero_fraction(text: str) -> str:
    """`10` for `10.0`, which is how pandas writes whole numbers beside a gap."""
    return _ZERO_FRACTION.sub("", text) if _NUMBER.fullmatch(text) else text


def loosely(text: str) -> str:
    """The text without what saving a file changes: case, spacing, and a number's padding."""
    folded = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    if number := _NUMBER.fullmatch(folded):
        return f"{number[1]}{number[2]}.{number[3] or ''}".rstrip(".")
    return _TRUTH.get(folded, folded)


def find_spellings(texts: Iterable[str], known: Sequence[str]) -> Array:
    """Each text's position in `known`, or -1. Another spelling counts if it fits just one."""
    texts, exact = list(texts), {text: index for index, text in enumerate(known)}
    found = np.array([exact.get(text, -1) for text in texts], np.int32)
    if len(missing := np.flatnonzero(found < 0)):
        keys = [loosely(text) for text in known]
        counts = Counter(keys)
        loose = {key: index for index, key in enumerate(keys) if counts[key] == 1}
        found[missing] = [loose.get(loosely(texts[index]), -1) for index in missing]
    return found
