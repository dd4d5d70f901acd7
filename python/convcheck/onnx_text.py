"""A described convolution as a model in ONNX's text syntax."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from convcheck import arrays
from convcheck.conv import Conv, PostOp

ONNX_TYPES = {
    "s8": "int8",
    "u8": "uint8",
    "s32": "int32",
    "f16": "float16",
    "bf16": "bfloat16",
    "f32": "float",
    "f64": "double",
}
UNARY = {
    "relu": "Relu",
    "elu": "Elu",
    "tanh": "Tanh",
    "sigmoid": "Sigmoid",
    "gelu": "Gelu",
    "gelu-tanh": 'Gelu <approximate = "tanh">',
    "hard-swish": "HardSwish",
    "hard-sigmoid": f"HardSigmoid <alpha = {1 / 6}, beta = 0.5>",
}
BINARY = {"bias": "Add", "add": "Add", "multiply": "Mul", "prelu": "PRelu"}


def tensor_type(type_name: str, shape: Sequence[Any]) -> str:
    if type_name not in ONNX_TYPES:
        raise NotImplementedError(f"ONNX has no convolution of {type_name}")
    return ONNX_TYPES[type_name] + (f"[{','.join(map(str, shape))}]" if shape else "")


class Graph:
    def __init__(self, conv: Conv) -> None:
        self.conv = conv
        self.nodes: list[str] = []

    def node(self, op: str, *inputs: str) -> str:
        self.nodes.append(f"{op} ({', '.join(inputs)})")
        return f"v{len(self.nodes)}"

    def scalar(self, value: float, type_name: str = "") -> str:
        type_name = type_name or self.conv.result_type
        number = np.array(value, arrays.dtype(type_name))
        # The syntax takes the bits of a 16-bit float.
        text = (number.view(np.uint16) if number.itemsize == 2 else number).item()
        return self.node(f"Constant <value = {tensor_type(type_name, [])} {{{text}}}>")

    def broadcast(self, name: str) -> str:
        if len(self.conv.shapes[name]) > 1:
            return name
        shape = self.node(f"Constant <value_ints = {self.conv.broadcast_shape(name)[1:]}>")
        return self.node("Reshape", name, shape)

    def convolution(self, op: str, *inputs: str) -> str:
        conv = self.conv
        attributes = (
            f"strides = {conv.stride}, pads = {conv.padding_low + conv.padding_high}, "
            f"dilations = {conv.dilation}, group = {conv.groups}"
        )
        if op == "ConvTranspose":
            attributes += f", output_padding = {conv.output_padding}"
        return self.node(f"{op} <{attributes}>", *inputs)

    def post_op(self, op: PostOp, v: str) -> str:
        if op.kind in UNARY:
            return self.node(UNARY[op.kind], v)
        if op.kind in BINARY:
            return self.node(BINARY[op.kind], v, self.broadcast(op.operand))
        match op.kind:
            case "scale":
                return self.node("Mul", v, self.scalar(op.constants[0]))
            case "side-input" if op.constants == (1,):
                return self.node("Add", v, op.operand)
            case "side-input":
                return self.node(
                    "Add", v, self.node("Mul", op.operand, self.scalar(op.constants[0]))
                )
            case "relu6" | "clip":
                return self.node("Clip", v, *map(self.scalar, op.constants or (0, 6)))
            case "leaky-relu":
                return self.node(f"LeakyRelu <alpha = {float(op.constants[0])}>", v)
            case "silu":
                return self.node("Mul", v, self.node("Sigmoid", v))
        raise NotImplementedError(f"the post-op {op.kind} in ONNX")

    def build(self) -> None:
        conv = self.conv
        if conv.result_type == "s32":
            self.convolution("ConvInteger", "x", "w")
            return
        inputs, ops = conv.operand_names[:2], conv.post_ops
        if ops and ops[0].kind == "bias":
            inputs.append(ops.pop(0).operand)
        op = "ConvTranspose" if conv.direction == "backward-input" else "Conv"
        value = self.convolution(op, *inputs)
        for post_op in ops:
            value = self.post_op(post_op, value)


def model_text(conv: Conv, constants: Sequence[str] = ()) -> str:
    """The `constants` are left to be added as initializers."""
    for lacked, present in {
        "channels last": conv.channels_last,
        "filter gradient": conv.direction == "backward-filter",
        "batch groups": conv.batch_groups > 1,
        "input dilation": any(gap > 1 for gap in conv.input_dilation),
        "reversal": any(conv.reversed),
        "negative padding": any(pad < 0 for pad in conv.padding_low + conv.padding_high),
    }.items():
        if present:
            raise NotImplementedError(f"ONNX's convolutions have no {lacked}")
    graph = Graph(conv)
    graph.build()
    declared = {
        name: f"{tensor_type(conv.types[name], shape)} {name}"
        for name, shape in conv.shapes.items()
    }
    inputs = ", ".join(declared[name] for name in conv.operand_names if name not in constants)
    names = [*(f"v{number}" for number in range(1, len(graph.nodes))), conv.result_name]
    return (
        '<ir_version: 10, opset_import: ["" : 22]>\n'
        f"convolution ({inputs}) => ({declared[conv.result_name]}) {{\n"
        + "".join(f"  {name} = {node}\n" for name, node in zip(names, graph.nodes, strict=True))
        + "}\n"
    )
