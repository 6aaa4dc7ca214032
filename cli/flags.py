"""Flags, derived from the options that they set."""

import argparse
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, Literal, TypeAliasType, get_args, get_origin

if TYPE_CHECKING:
    from pydantic.fields import FieldInfo

_OPPOSITES = {"directed": "undirected"}


def add_option_flags(parser: argparse.ArgumentParser, command: str) -> None:
    from ..data.options import LAYOUT, DataOptions
    from ..tuning.options import ExperimentOptions, SearchOptions, TrainOptions

    search, train = SearchOptions.model_fields, TrainOptions.model_fields
    reading = DataOptions.model_fields
    device, tracking = {"device": train["device"]}, {"tracking_uri": search["tracking_uri"]}
    own, read = {
        "search": (search, reading),
        "train": (train, reading),
        "experiment": (ExperimentOptions.model_fields, {}),
        "analyze": (tracking | {"report": search["report"]}, {}),
        "predict": (device, {name: reading[name] for name in LAYOUT}),
        "explain": (device, {name: reading[name] for name in LAYOUT if name != "id"}),
        "sweep": (device, reading),
        "data": ({}, reading),
        "ui": (tracking | {"storage": search["storage"]}, {}),
    }.get(command, ({}, {}))
    _add_flags(parser, own)
    _add_flags(parser.add_argument_group("reading the data"), read)


def _add_flags(group: argparse._ActionsContainer, fields: Mapping[str, "FieldInfo"]) -> None:
    """A flag for each field that has a description. The options check the values themselves."""
    for name, field in fields.items():
        if not field.description:
            continue
        flag, kinds = name.replace("_", "-"), list(_kinds(field.annotation))
        text = _help(field, kinds)
        if bool in kinds:
            if field.default is not True:
                group.add_argument(f"--{flag}", action="store_true", help=text)
                text = f"the opposite of --{flag}"
            if field.default is not False:
                opposite = f"--{_OPPOSITES.get(flag, f'no-{flag}')}"
                group.add_argument(opposite, dest=name, action="store_false", help=text)
            continue
        extra = field.json_schema_extra if isinstance(field.json_schema_extra, dict) else {}
        several = {tuple, list} & set(map(get_origin, kinds))
        how: dict[str, Any] = {"nargs": "+", "action": "extend", "type": _names} if several else {}
        placeholder = str(extra.get("placeholder", name.upper()))
        group.add_argument(f"--{flag}", metavar=placeholder, help=text, **how)


def _names(text: str) -> list[str]:
    return text.split(",")


def _kinds(annotation: Any) -> Iterator[Any]:
    """A type, and every type that it is made of."""
    if isinstance(annotation, TypeAliasType):
        annotation = annotation.__value__
    yield annotation
    for part in get_args(annotation):
        yield from _kinds(part)


def _help(field: "FieldInfo", kinds: list[Any]) -> str:
    choices = [c for kind in kinds if get_origin(kind) is Literal for c in get_args(kind)]
    text = str(field.description)
    if choices and all(len(choice) > 1 for choice in choices):
        text += f": {', '.join(choices[:-1])} or {choices[-1]}"
    if type(field.default) in (int, float, str):
        text += f" ({field.default})"
    return text.replace("%", "%%")
