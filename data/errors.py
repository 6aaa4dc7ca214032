"""The error that means "the input is wrong", and helpers that word it."""

import difflib
from collections.abc import Iterable, Mapping
from typing import Any

import pydantic


class InputError(ValueError):
    """Data, a setting or an option cannot be used. The message names the place and the cause."""


class DataWarning(UserWarning):
    """Data to predict is unlike the training data, or some of it could not be read."""


class TrainingError(RuntimeError):
    """Training failed, or failed too often for the command to go on."""


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the closest known word, or lists them all."""
    words = sorted(known)
    if close := difflib.get_close_matches(word.lower(), words, n=1):
        return f"Did you mean '{close[0]}'?"
    return f"Choose from: {listing(words, 40)}."


def listing(words: Iterable[object], most: int = 8) -> str:
    texts = [str(word) for word in words]
    rest = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


def validated[Model: pydantic.BaseModel](model: type[Model], values: Mapping[str, Any]) -> Model:
    """Build a pydantic model, turning its first complaint into one `InputError`."""
    try:
        return model.model_validate(values)
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        if isinstance(cause := first.get("ctx", {}).get("error"), InputError):
            raise cause from None
        name = str(first["loc"][0])
        if first["type"] == "extra_forbidden":
            message = f"There is no setting '{name}'. {suggestion(name, model.model_fields)}"
        else:
            reasons = [each["msg"] for each in error.errors() if each["loc"][0] == name]
            reason = ", or ".join(text.removeprefix("Input should ") for text in reasons)
            lead = "it should " if first["msg"].startswith("Input should ") else ""
            message = f"{name} cannot be {first['input']!r}: {lead}{reason}."
        raise InputError(message) from None
