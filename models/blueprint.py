"""The settings that shape a network. `docs/settings.md` describes each."""

from typing import Literal

from pydantic import BaseModel, Field

MOST_WIDTH = 16_384


class Shape(BaseModel):
    """A setting without a default follows the data."""

    width: int = 64
    last_width: int | None = Field(default=None, ge=1, le=MOST_WIDTH)
    layers: int = Field(ge=1, le=128)
    cheb_order: int = Field(default=3, ge=1, le=64)
    lambda_max: Literal[2, "exact"] = 2
    heads: int = Field(default=4, ge=1, le=64)
    teleport: float = Field(default=0.1, ge=0, le=1)
    pagerank_steps: int = Field(default=8, ge=1, le=128)
    norm: Literal["none", "batch", "layer"]
    residual: bool
    embed: bool
    head: Literal["none", "linear", "mlp"] | int  # a number is one hidden layer that wide
    readout: Literal["mean", "sum", "scaled-sum", "max", "flatten"] = "mean"
    dropout: float = Field(ge=0, lt=1)
    input_dropout: float = Field(default=0.0, ge=0, lt=1)


class Blueprint(Shape):
    """A shape, with what the data adds to it."""

    inputs: int
    outputs: int
    embed_bias: bool = True  # off for purely categorical inputs, where the map is a lookup table
    pooled: bool = False  # whether the items are graphs, so that `readout` applies
    edge_direction: bool = False
    edge_inputs: int = 0  # the number of edge features
    graph_size: int = 1  # the mean number of nodes in a training graph
