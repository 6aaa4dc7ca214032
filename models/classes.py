"""Finds the class of a user's learner, and how its constructor is to be called."""

import importlib
import inspect
import sys
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from torch import nn

from ..data import InputError
from .blueprint import Blueprint

NO_DGL = (
    "needs DGL, which is not installed. Run `make dgl` in gnnboost's folder, "
    "or write the learner with PyG."
)
_EDGE_WIDTH = "edge_dim"
_INPUTS = ("in_channels", "in_feats", "in_dim", "input_dim", "num_features")
_OUTPUTS = ("out_channels", "out_feats", "out_dim", "output_dim", "num_classes", "n_classes")

# Classes that were given as objects, by their names. Ray's workers are sent those they need.
_given: dict[str, type[nn.Module]] = {}


def learner_name(architecture: Any) -> Any:
    """`module:Class` for a class, which `import_learner` then finds. Anything else is unchanged."""
    if not isinstance(architecture, type):
        return architecture
    _given[name := f"{architecture.__module__}:{architecture.__qualname__}"] = architecture
    return name


def unimportable(names: Iterable[str]) -> dict[str, type[nn.Module]]:
    """Those of these learners that a notebook, a script or a function defines."""
    own = (name for name in names if name.startswith("__main__:") or "<locals>" in name)
    return {name: import_learner(name) for name in own}


def keep_classes(classes: Mapping[str, type[nn.Module]]) -> None:
    _given.update(classes)


def import_learner(path: str) -> type[nn.Module]:
    """The class named by `module:Class`, from an installed package or the working folder."""
    found = _given.get(path) or _imported(path)
    if not (isinstance(found, type) and issubclass(found, nn.Module)):
        raise InputError(f"The learner {path} is not a subclass of torch.nn.Module.")
    if len(_parameters(found)) < 2:
        raise InputError(f"The learner {path} must take the input and output sizes first.")
    return found


def _imported(path: str) -> Any:
    module_name, _, class_name = path.partition(":")
    sys.path.append(here := f"{Path.cwd()}/")  # spelled so as to differ from any entry of theirs
    try:
        return getattr(importlib.import_module(module_name), class_name)
    except (ImportError, AttributeError, SyntaxError, TypeError, ValueError) as error:
        lacks_dgl = isinstance(error, ImportError) and (error.name or "").split(".")[0] == "dgl"
        cause = NO_DGL if lacks_dgl else f"cannot be imported: {error}"
        if module_name == "__main__":
            cause = f"was defined in a notebook or script. Define {class_name} here first."
        raise InputError(f"The learner {path} {cause}") from None
    finally:
        sys.path.remove(here)


def own_settings(learner: type[nn.Module]) -> dict[str, Any]:
    """The constructor's parameters other than the sizes, with their defaults."""
    sizes = (*_size_names(learner), _EDGE_WIDTH)
    return {name: each.default for name, each in _parameters(learner).items() if name not in sizes}


def constructed(
    learner: type[nn.Module], blueprint: Blueprint, settings: Mapping[str, Any]
) -> nn.Module:
    """A new module, given the sizes and those of the settings that it asks for."""
    asked = {name: settings[name] for name in own_settings(learner) if name in settings}
    if _EDGE_WIDTH in _parameters(learner):
        asked[_EDGE_WIDTH] = blueprint.edge_inputs or None
    if asked.get("norm") == "none" and learner.__init__.__module__.startswith("torch_geometric."):
        asked["norm"] = None
    names, sizes = _size_names(learner), (blueprint.inputs, blueprint.outputs)
    if list(names) == list(_parameters(learner))[:2]:
        return learner(*sizes, **asked)
    return learner(**dict(zip(names, sizes, strict=True)), **asked)


def _size_names(learner: type[nn.Module]) -> tuple[str, str]:
    """The parameters for the input and output sizes: by their usual names, else the first two."""
    names = list(_parameters(learner))
    inputs = next((name for name in _INPUTS if name in names), names[0])
    others = [name for name in names if name != inputs]
    return inputs, next((name for name in _OUTPUTS if name in others), others[0])


def parameters_of(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    """Annotations are left as text, since they may name types that only a type checker imports."""
    from annotationlib import Format

    return inspect.signature(function, annotation_format=Format.STRING).parameters


def _parameters(learner: type[nn.Module]) -> dict[str, inspect.Parameter]:
    parameters = parameters_of(learner).items()
    return {n: p for n, p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}
