"""Describes each convolution of a model to `convcheck import`, as one JSON object.

A layer has its `name`, the fields of a Declaration and an `epilogue` of Operations, which are both
in formats/import/layer.h. One that cannot be taken has a `problem` instead. What the epilogue
amounts to is left to the program, which decides that in one way for every format.
"""

import heapq
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from convcheck.models.graph import (
    Convolution,
    Dequantize,
    Expression,
    Graph,
    Node,
    Problem,
    Refusal,
    Tensor,
)

MAX_OPERATIONS = 128
MAX_USERS = 16
MAX_STEPS_BACK = 4
NARROW = {"s4", "s8", "u8", "f8e4m3fn", "f8e5m2"}
# For a scale that is known only when the model runs.
ASSUMED_SCALE = 0.5
# The same for a result's scale, over that of the sums. With less, most results would saturate.
ASSUMED_REQUANTIZATION = 512

Json = dict[str, Any]


class OpenSizes(Refusal):
    pass


class Layer:
    def __init__(
        self, graph: Graph, users: dict[str, list[int]], producers: dict[str, Node], node: Node
    ) -> None:
        self.graph = graph
        self.users = users
        self.producers = producers
        self.node = node
        self.notes = list(graph.notes)
        if node.output in graph.assumed:
            self.notes.append("its sizes rest on --size '*:AXIS', and the model's own may differ")
        self.cuts: list[str] = []
        self.epilogue: list[Json] = [{"arguments": []}]
        self.positions: dict[str, int] = {}  # Of the tensors that come from the convolution.
        self.dims: list[int] = []  # Of its result.
        self.result_scale = ASSUMED_SCALE  # If the file does not give it.

    def tensor(self, name: str) -> Tensor:
        tensor = self.graph.tensors.get(name)
        if tensor is not None and tensor.dims is not None:
            return tensor
        if self.graph.open_sizes:
            flags = " ".join(f"--size {size}=N" for size in self.graph.open_sizes)
            raise OpenSizes(f"the model leaves sizes open: add {flags}")
        text = f"the shape of '{name}' is not recorded, and does not follow from the graph"
        if name not in self.graph.lacking:
            raise Refusal(text)
        axes = sorted({axis for axes in self.graph.lacking.values() for axis in axes})
        flags = " ".join(f"--size '*:{axis}=N'" for axis in axes)
        raise OpenSizes(f"{text}: for all such tensors, add {flags}")

    def values(self, given: str | float) -> list[float] | None:
        if not isinstance(given, str):
            return [given]
        return self.graph.tensors[given].values() if given in self.graph.tensors else None

    def size(self, given: str | float) -> int:
        """The number of elements, or 1 where it is unknown."""
        tensor = self.graph.tensors.get(given) if isinstance(given, str) else None
        size = 1
        for length in (tensor and tensor.dims) or []:
            size *= length
        return size

    def scalar(self, given: str | float, what: str, assumed: float) -> float:
        if values := self.values(given):
            return values[0]
        self.notes.append(f"{what} is not a constant of the file: {assumed} stands in")
        return assumed

    def zero_point(self, operand: Dequantize, what: str) -> int:
        middle = 128 if self.tensor(operand.stored).type == "u8" else 0
        return int(self.scalar(operand.zero_point, f"the {what}'s zero point", middle))

    def source(self, operand: str | Dequantize | None) -> Dequantize | None:
        return self.graph.dequantized.get(operand) if isinstance(operand, str) else operand

    def is_quantized(self, conv: Convolution) -> bool:
        """Whether a library can convolve the stored operands, and scale the sums."""
        x, w = self.source(conv.input), self.source(conv.kernel)
        if x and w:
            types = [self.tensor(operand.stored).type for operand in (x, w)]
            rank = len(self.tensor(w.stored).dims or [])
            along_outputs = w.axis % max(rank, 1) == int(conv.transposed) and (
                not conv.transposed or conv.groups == 1
            )
            if (
                set(types) <= NARROW
                and types[0].startswith("f") == types[1].startswith("f")
                and self.size(x.scale) == 1
                and len(self.graph.tensors.get(str(w.scale), Tensor("", [])).dims or []) <= 1
                and (max(self.size(w.scale), self.size(w.zero_point)) == 1 or along_outputs)
            ):
                return True
        if isinstance(conv.input, Dequantize):
            raise Refusal("its types, or the sizes of its scales, are not supported")
        return False

    def cut_sources(self, what: str, name: str) -> None:
        """Names the pad and the dequantization in front of an operand, which runtimes may fuse."""
        for step in range(MAX_STEPS_BACK):
            node, dequantize = self.producers.get(name), self.source(name)
            if step == 0 and node and "pad" in node.label.lower():
                self.cuts.append(f"the {node.label} of the {what}")
            if dequantize:
                name = dequantize.stored
            elif node and node.inputs and not isinstance(node.meaning, Convolution):
                name = max(node.inputs[:3], key=self.size)
            else:
                return
            stored = self.graph.tensors.get(name, Tensor("an unknown type", None)).type
            if dequantize or stored in NARROW:
                self.cuts.append(f"the {what}'s dequantization from {stored}")
                return

    def append(self, name: str, label: str, arguments: list[Json], **fields: Any) -> Json:
        self.epilogue.append({"name": name, "label": label, "arguments": arguments, **fields})
        return {"value": len(self.epilogue) - 1}

    def then(self, name: str, label: str, *more: Json, **fields: Any) -> None:
        self.append(name, label, [{"value": len(self.epilogue) - 1}, *more], **fields)

    def describe_quantized(self, conv: Convolution, x: Dequantize, w: Dequantize) -> Json:
        """Starts the epilogue with the bias and the scales, and returns the zero points."""
        bias = self.source(conv.bias)
        integers = not self.tensor(x.stored).type.startswith("f")
        integer_bias = integers and bias is not None and self.tensor(bias.stored).type == "s32"
        if integer_bias:
            self.then("add", "the bias", {"axes": 2, "type": "s32"})
        if self.tensor(self.node.output).type != "s32":
            self.then("convert", "", type="f32")
            if self.size(w.scale) > 1:
                self.then("multiply", "the scales", {"axes": 2, "type": "f32"})
            else:
                scale = self.scalar(x.scale, "the input's scale", ASSUMED_SCALE)
                scale *= self.scalar(w.scale, "the kernel's scale", ASSUMED_SCALE)
                self.then("multiply", "the scales", {"scalar": repr(scale)})
                self.result_scale = scale * ASSUMED_REQUANTIZATION
        if conv.bias is not None and not integer_bias:
            self.then("add", "the bias", {"axes": 2, "type": "f32"})
        zero_points = self.values(w.zero_point)
        differ = len(set(zero_points)) > 1 if zero_points else self.size(w.zero_point) > 1
        return {
            "input_zero_point": self.zero_point(x, "input"),
            "kernel_zero_point": 0 if differ else self.zero_point(w, "kernel"),
            "kernel_zero_points": differ,
        }

    def describe(self, conv: Convolution) -> Json:
        zero_points = {"input_zero_point": 0, "kernel_zero_point": 0, "kernel_zero_points": False}
        x, w = self.source(conv.input), self.source(conv.kernel)
        if self.is_quantized(conv) and x and w:
            image, kernel = self.tensor(x.stored), self.tensor(w.stored)
            result = self.tensor(self.node.output)
            types = [image.type, kernel.type, "f32"]
            zero_points = self.describe_quantized(conv, x, w)
            if result.type in ("f16", "bf16"):
                self.cuts.append(f"rounding to {result.type} (it is done in f32)")
        else:
            image, kernel = self.tensor(str(conv.input)), self.tensor(str(conv.kernel))
            result = self.tensor(self.node.output)
            self.cut_sources("input", str(conv.input))
            self.cut_sources("kernel", str(conv.kernel))
            types = [result.type] * 3  # Under autocast the operands are converted to it.
            if conv.bias is not None:
                self.then("add", "the bias", {"axes": 2, "type": result.type})
        # PyTorch also takes one image without a batch dimension.
        lacking = len(kernel.dims or []) - len(image.dims or [])
        tensors: Json = {
            key: {"type": type, "dims": [1] * extra + (tensor.dims or [])}
            | {"strides": [0] * extra + tensor.strides if tensor.strides else []}
            for key, tensor, type, extra in zip(
                ("input", "kernel", "output"),
                (image, kernel, result),
                types,
                (lacking, 0, lacking),
                strict=True,
            )
        }
        self.dims = tensors["output"]["dims"]
        low, high = conv.padding(tensors["input"]["dims"][2:], tensors["kernel"]["dims"][2:])
        self.follow(conv)
        return {
            **tensors,
            **zero_points,
            "transposed": conv.transposed,
            "groups": conv.groups,
            "stride": conv.stride,
            "dilation": conv.dilation,
            "padding_low": low,
            "padding_high": high,
            "epilogue": self.epilogue,
            "notes": self.notes,
            "cuts": self.cuts,
        }

    def argument(self, expression: Expression, node: Node) -> Json:
        if isinstance(expression, dict):
            return expression
        if isinstance(expression, tuple):
            name, *rest = expression
            if name == "features":
                # That is PyTorch's second dimension, also of an image without a batch.
                axis = len(self.dims) - len(self.tensor(node.output).dims or []) + 1
                return {"axes": (self.size(rest[0]) > 1) << axis, "type": self.tensor(rest[0]).type}
            if name == "quantize" and self.size(rest[1]) == self.size(rest[2]) == 1:
                middle = 128 if self.tensor(node.output).type == "u8" else 0
                rest[1] = self.scalar(rest[1], "the result's scale", self.result_scale)
                rest[2] = self.scalar(rest[2], "the result's zero point", middle)
            arguments = [self.argument(part, node) for part in rest]
            return self.append(name, node.label, arguments, type=self.result_type(name, node))
        if expression in self.positions:
            return {"value": self.positions[expression]}
        if self.size(expression) == 1 and (values := self.values(expression)):
            return {"scalar": repr(float(values[0]))}
        tensor = self.tensor(expression)
        dims = tensor.dims or []
        first = len(self.dims) - len(dims)
        whole = dims == self.dims and tensor.values() is None
        axes = sum(1 << (first + d) for d, size in enumerate(dims) if size != 1 or whole)
        return {"axes": axes, "type": tensor.type}

    def result_type(self, name: str, node: Node) -> str:
        return self.tensor(node.output).type if name in ("convert", "quantize") else "f32"

    def is_elementwise(self, node: Node) -> bool:
        result = self.graph.tensors.get(node.output)
        return (
            isinstance(node.meaning, tuple)
            and result is not None
            and (node.meaning[0] != "batch-norm" or result.dims == self.dims)
            and result.dims == self.tensor(self.node.output).dims
            and all(
                self.graph.tensors.get(x, Tensor("", None)).dims is not None for x in node.inputs
            )
        )

    def follow(self, conv: Convolution) -> None:
        """Lists the elementwise nodes after the convolution, and one further."""
        if conv.then:
            self.argument(conv.then({"value": len(self.epilogue) - 1}), self.node)
        waiting: list[int] = []
        queued: set[int] = set()
        last: set[int] = set()  # They use a value that has other uses.

        def define(name: str) -> None:
            self.positions[name] = len(self.epilogue) - 1
            users = self.users[name][:MAX_USERS]
            escapes = name in self.graph.outputs or len(self.users[name]) > MAX_USERS
            self.epilogue[-1]["escapes"] = escapes
            if escapes or not all(self.is_elementwise(self.graph.nodes[user]) for user in users):
                last.update(users)
            for user in set(users) - queued:
                queued.add(user)
                heapq.heappush(waiting, user)

        define(self.node.output)
        while waiting:
            index = heapq.heappop(waiting)
            node = self.graph.nodes[index]
            if index not in last and len(self.epilogue) < MAX_OPERATIONS:
                self.argument(node.meaning, node)
                define(node.output)
            else:
                used = [
                    {"value": position}
                    for name, position in self.positions.items()
                    if index in self.users[name][:MAX_USERS]
                ]
                self.append("", "" if isinstance(node.meaning, Convolution) else node.label, used)


def describe(graphs: list[Graph]) -> Iterator[Json]:
    open_sizes: list[OpenSizes] = []
    for graph in graphs:
        users: dict[str, list[int]] = defaultdict(list)
        for index, node in enumerate(graph.nodes):
            for name in set(node.inputs):
                users[name].append(index)
        producers = {node.output: node for node in graph.nodes}
        for node in graph.nodes:
            if isinstance(node.meaning, Problem):
                yield {"name": node.meaning.name, "problem": node.meaning.text}
            if not isinstance(conv := node.meaning, Convolution):
                continue
            try:
                yield {"name": conv.name, **Layer(graph, users, producers, node).describe(conv)}
            except OpenSizes as refusal:
                open_sizes.append(refusal)
            except Refusal as refusal:
                yield {"name": conv.name, "problem": str(refusal)}
    if open_sizes:
        yield {"problem": f"{open_sizes[0]} ({len(open_sizes)} of its convolutions need them)"}
