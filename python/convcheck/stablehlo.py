"""A described convolution as StableHLO text."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from convcheck import arrays
from convcheck.conv import Conv, PostOp
from convcheck.window import Window

MLIR_TYPES = {
    "pred": "i1",
    "s4": "i4",
    "s8": "i8",
    "u8": "ui8",
    "s32": "i32",
    "f8e4m3fn": "f8E4M3FN",
    "f8e5m2": "f8E5M2",
}


class Value(NamedTuple):
    name: str
    shape: Sequence[int]
    type: str

    @property
    def tensor(self) -> str:
        return (
            f"tensor<{''.join(f'{n}x' for n in self.shape)}{MLIR_TYPES.get(self.type, self.type)}>"
        )


class Function:
    def __init__(self, conv: Conv) -> None:
        self.conv = conv
        self.lines: list[str] = []
        self.operands = {
            n: Value(f"%{n}", conv.shapes[n], conv.types[n]) for n in conv.operand_names
        }

    def emit(self, text: str, shape: Sequence[int], type_: str) -> Value:
        value = Value(f"%{len(self.lines)}", shape, type_)
        self.lines.append(f"  {value.name} = {text}{value.tensor}\n")
        return value

    def op(self, name: str, *operands: Value | float) -> Value:
        """An elementwise operation. A number stands for a tensor that is full of it."""
        like = next(operand for operand in operands if isinstance(operand, Value))
        values = [v if isinstance(v, Value) else self.splat(v, like) for v in operands]
        return self.emit(f"{name} {', '.join(v.name for v in values)} : ", like.shape, like.type)

    def unary(self, text: str, operand: Value, shape: Sequence[int], type_: str = "") -> Value:
        call = f"stablehlo.{text.format(operand.name)} : ({operand.tensor}) -> "
        return self.emit(call, shape, type_ or operand.type)

    def splat(self, number: float, like: Value) -> Value:
        text = f"{int(number)}" if like.type[0] in "su" else f"{number:.17e}"
        return self.emit(f"stablehlo.constant dense<{text}> : ", like.shape, like.type)

    def convert(self, value: Value, type_: str) -> Value:
        return value if value.type == type_ else self.unary("convert {}", value, value.shape, type_)

    def broadcast(self, name: str, like: Value, axis: int) -> Value:
        """A vector runs along `axis`."""
        value = self.convert(self.operands[name], like.type)
        axes = [axis] if len(value.shape) == 1 else list(range(len(like.shape)))
        if value.shape == like.shape:
            return value
        return self.unary(f"broadcast_in_dim {{}}, dims = {axes}", value, like.shape)

    def where_positive(self, value: Value, otherwise: Value) -> Value:
        zero = self.splat(0, value)
        test = (
            f"stablehlo.compare GT, {value.name}, {zero.name} : ({value.tensor}, {zero.tensor}) -> "
        )
        mask = self.emit(test, value.shape, "pred")
        select = f"stablehlo.select {mask.name}, {value.name}, {otherwise.name} : {mask.tensor}, "
        return self.emit(select, value.shape, value.type)

    def convolution(
        self,
        lhs: Value,
        rhs: Value,
        roles: str,
        window: list[Window],
        groups: tuple[int, int],
        type_: str,
    ) -> Value:
        """`roles` labels the first dimension and the feature dimension of each tensor."""
        conv = self.conv
        spatial = [str(d) for d in range(conv.rank)]
        labels = [
            ", ".join([a, *spatial, b] if conv.channels_last else [a, b, *spatial])
            for a, b in roles.split()  # type: ignore[misc]
        ]
        columns = {
            "stride": [d.stride for d in window],
            "pad": [[d.padding_low, d.padding_high] for d in window],
            "lhs_dilate": [d.input_dilation for d in window],
            "rhs_dilate": [d.kernel_dilation for d in window],
            "reverse": [d.reversed for d in window],
        }
        attributes = ", ".join(f"{key} = {values}".lower() for key, values in columns.items())
        highest = (
            ", precision_config = [#stablehlo<precision HIGHEST>, #stablehlo<precision HIGHEST>]"
        )
        return self.emit(
            f"stablehlo.convolution({lhs.name}, {rhs.name})\n"
            f"    dim_numbers = [{labels[0]}]x[{labels[1]}]->[{labels[2]}],\n"
            f"    window = {{{attributes if window else ''}}}\n"
            f"    {{feature_group_count = {groups[0]} : i64, batch_group_count = {groups[1]} : i64"
            f"{highest * conv.highest_precision}}}\n"
            f"    : ({lhs.tensor}, {rhs.tensor}) -> ",
            conv.result_shape,
            type_,
        )

    def regrouped(self, w: Value) -> Value:
        """From [K, C / groups] to [K / groups, C], in the layout's order."""
        groups, axis = self.conv.groups, self.conv.feature_axis
        if groups == 1:
            return w
        shape = [w.shape[0] // groups, *w.shape[1:]]
        split = self.unary("reshape {}", w, [groups, *shape])
        order = [*range(1, axis + 1), 0, *range(axis + 1, len(split.shape))]
        moved = self.unary(
            f"transpose {{}}, dims = {order}", split, [split.shape[a] for a in order]
        )
        shape[axis] *= groups
        return self.unary("reshape {}", moved, shape)

    def sums(self, type_: str) -> Value:
        conv = self.conv
        a, b = (self.operands[name] for name in conv.operand_names[:2])
        if a.type != b.type:  # StableHLO has no convolution of two types.
            wide = type_ if type_ in ("s32", "f64") else "f32"
            a, b = self.convert(a, wide), self.convert(b, wide)
        if conv.direction in ("forward", "fused"):
            return self.convolution(
                a, b, "bf oi bf", conv.window, (conv.groups, conv.batch_groups), type_
            )
        if conv.batch_groups > 1:
            raise NotImplementedError("a gradient with batch groups")
        sizes = list(
            zip(conv.window, conv.spatial_sizes("x"), conv.spatial_sizes("y"), strict=True)
        )
        if conv.direction == "backward-input":
            window = [d.for_input_gradient(n, m) for d, n, m in sizes]
            return self.convolution(
                a, self.regrouped(b), "bf io bf", window, (conv.groups, 1), type_
            )
        window = [d.for_filter_gradient(n, m) for d, n, m in sizes]
        w = self.convolution(a, b, "fb io fb", window, (1, conv.groups), type_)
        axes = [d + 2 - conv.channels_last for d in range(conv.rank) if conv.reversed[d]]
        return self.unary(f"reverse {{}}, dims = {axes}", w, w.shape) if axes else w

    def post_op(self, op: PostOp, v: Value) -> Value:
        def s(name: str, *operands: Value | float) -> Value:
            return self.op(f"stablehlo.{name}", *operands)

        def gelu(curve: Value) -> Value:
            return s("multiply", s("multiply", v, 0.5), s("add", curve, 1))

        other = self.broadcast(op.operand, v, self.conv.feature_axis) if op.operand else v
        match op.kind:
            case "scale":
                return s("multiply", v, *op.constants)
            case "bias" | "add":
                return s("add", v, other)
            case "multiply":
                return s("multiply", v, other)
            case "side-input":
                return s("add", v, s("multiply", other, *op.constants))
            case "relu":
                return s("maximum", v, 0)
            case "relu6" | "clip":
                low, high = op.constants or (0, 6)
                return s("clamp", low, v, high)
            case "elu":
                return self.where_positive(v, s("exponential_minus_one", v))
            case "leaky-relu" | "prelu":
                return self.where_positive(v, s("multiply", v, *op.constants or [other]))
            case "tanh":
                return s("tanh", v)
            case "sigmoid":
                return s("logistic", v)
            case "silu":
                return s("multiply", v, s("logistic", v))
            case "gelu":
                scaled = s("multiply", v, math.sqrt(0.5))
                return gelu(self.emit(f"chlo.erf {scaled.name} : {v.tensor} -> ", v.shape, v.type))
            case "gelu-tanh":
                cube = s("multiply", s("multiply", v, v), v)
                inner = s("add", v, s("multiply", cube, 0.044715))
                return gelu(s("tanh", s("multiply", inner, math.sqrt(2 / math.pi))))
            case "hard-sigmoid":
                return s("divide", s("clamp", 0, s("add", v, 3), 6), 6)
            case "hard-swish":
                return s("multiply", v, self.post_op(PostOp("hard-sigmoid"), v))
        raise NotImplementedError(f"the post-op {op.kind} in StableHLO")

    def result(self) -> Value:
        conv = self.conv
        if not conv.post_ops and conv.direction != "fused":
            return self.sums(conv.result_type)
        wide = "f64" if conv.result_type == "f64" else "f32"
        value = self.convert(self.sums("s32" if conv.types["x"][0] in "su" else wide), wide)
        for op in conv.post_ops:
            value = self.post_op(op, value)
        if conv.result_type[0] in "su":
            limits = np.iinfo(arrays.dtype(conv.result_type))
            value = self.op("stablehlo.round_nearest_even", value)
            value = self.op("stablehlo.clamp", limits.min, value, limits.max)
        return self.convert(value, conv.result_type)


def module_text(conv: Conv) -> str:
    function = Function(conv)
    result = function.result()
    parameters = ", ".join(f"{v.name}: {v.tensor}" for v in function.operands.values())
    return (
        f"func.func @main({parameters}) -> {result.tensor} {{\n"
        f"{''.join(function.lines)}  return {result.name} : {result.tensor}\n}}\n"
    )
