"""A model in no framework's words. Each reader gives Graphs, and layers.py finds the layers."""

from collections.abc import Callable, MutableMapping
from dataclasses import dataclass, field
from typing import Any

# The name of a tensor, a number, or a tuple of an operation of formats/import/layer.h and its
# arguments: ("maximum", "x", 0.0).
Expression = Any


class Refusal(Exception):
    """Why a model or one of its layers cannot be taken."""


@dataclass
class Sizes:
    """What --size gives."""

    given: dict[str, int]
    used: set[str] = field(default_factory=set)

    def use(self, *names: str) -> int | None:
        found = [name for name in names if name in self.given]
        self.used.update(found)
        return self.given[found[0]] if found else None


@dataclass
class Tensor:
    type: str  # As in HLO.
    dims: list[int] | None  # None unless all are known.
    strides: list[int] = field(default_factory=list)
    # Of a small constant. They are read only when they are needed.
    values: Callable[[], list[float] | None] = lambda: None


@dataclass
class Dequantize:
    """(stored - zero_point) * scale"""

    stored: str
    scale: str | float
    zero_point: str | float
    axis: int  # Of a scale that is no scalar.


@dataclass
class Convolution:
    """With channels first. A transposed one's kernel starts with the input's features."""

    name: str
    input: str | Dequantize
    kernel: str | Dequantize
    bias: str | Dequantize | None
    transposed: bool
    groups: int
    stride: list[int]
    dilation: list[int]
    # Gives the low and the high padding from the input's and the kernel's spatial sizes.
    padding: Callable[[list[int], list[int]], tuple[list[int], list[int]]]
    # Gives the node's result from the convolution's, which has no name of its own.
    then: Callable[[Expression], Expression] | None = None


@dataclass
class Problem:
    name: str
    text: str


@dataclass
class Node:
    label: str
    inputs: list[str]
    output: str
    # None for any other operation.
    meaning: Convolution | Dequantize | Problem | Expression | None = None


@dataclass
class Graph:
    tensors: MutableMapping[str, Tensor]  # With those of the graphs around it.
    nodes: list[Node] = field(default_factory=list)  # Each after those that it uses.
    outputs: set[str] = field(default_factory=set)
    open_sizes: list[str] = field(default_factory=list)  # Of the model's inputs, and not given.
    # By a convolution's input, the axes that depend on data or on an operator that is unknown.
    lacking: dict[str, list[int]] = field(default_factory=dict)
    assumed: set[str] = field(default_factory=set)  # Tensors whose shapes rest on a stand-in size.
    notes: list[str] = field(default_factory=list)  # On all of its layers.
    # The operands that the graphs around it have dequantized.
    dequantized: MutableMapping[str, Dequantize] = field(default_factory=dict)
