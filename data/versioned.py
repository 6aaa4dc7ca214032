"""Reads the JSON files that gnnboost stores, each of which carries its format's version."""

import json
from pathlib import Path

from pydantic import BaseModel

from .errors import InputError


def read_versioned[Model: BaseModel](path: Path, model: type[Model], latest: int) -> Model:
    try:
        content = json.loads(path.read_bytes())
        if content["format"] <= latest:
            return model.model_validate(content)
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged: {error}") from None
    raise InputError(f"{path} was written by a later gnnboost. Upgrade to read it.")
