"""The settings that shape a learner. `docs/settings.md` describes each."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

Norm: TypeAlias = Literal["none", "batch", "layer"]
Head: TypeAlias = Literal["none", "linear", "mlp"] | int  # a number is one hidden layer that wide
Readout: TypeAlias = Literal["mean", "sum", "scaled-sum", "max", "flatten"]
LambdaMax: TypeAlias = Literal[2, "exact"]


@dataclass(frozen=True, kw_only=True)
class Blueprint:
    inputs: int
    outputs: int
    width: int = 128
    last_width: int | None = None
    layers: int = 2
    cheb_order: int = 3
    lambda_max: LambdaMax = 2
    heads: int = 4
    teleport: float = 0.1
    pagerank_steps: int = 8
    dropout: float = 0.0
    input_dropout: float = 0.0
    norm: Norm = "none"
    residual: bool = False
    embed: bool = False
    embed_bias: bool = True  # off for purely categorical inputs, where the map is a lookup table
    head: Head = "none"
    readout: Readout | None = None  # None for node tasks
    graph_size: int = 1  # the mean number of nodes in a training graph
