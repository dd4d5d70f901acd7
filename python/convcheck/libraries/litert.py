"""LiteRT's interpreter, on XNNPACK, on its built-in kernels and on its reference kernels."""

import importlib.metadata
from collections.abc import Sequence
from typing import Any

from convcheck.conv import Conv, PostOp, types
from convcheck.libraries.library import (
    FLOAT_TERMS,
    QUANTIZED_TERMS,
    THREADS,
    TRANSPOSED_WINDOW,
    WINDOW,
    Contract,
    Library,
    constants_of,
    cpu_name,
    crops_of,
    function,
    has_dilated_input,
    once_per_case,
)

# LiteRT comes without a converter, so the model is written through its schema.
PRELUDE = f"""\
import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType


class Model:
    def __init__(self):
        self.graph = schema.SubGraphT(tensors=[], inputs=[], operators=[])
        self.model = schema.ModelT(3, [], [self.graph], buffers=[schema.BufferT()])

    def tensor(self, shape, dtype, quantization=None, buffer=0):
        kind = getattr(schema.TensorType, np.dtype(dtype).name.upper())
        self.graph.tensors.append(schema.TensorT(list(shape), kind, buffer, "tensor", quantization))
        return len(self.graph.tensors) - 1

    def input(self, array, quantization=None):
        self.graph.inputs.append(self.tensor(array.shape, array.dtype, quantization))
        return self.graph.inputs[-1]

    def constant(self, array, quantization=None):
        self.model.buffers.append(schema.BufferT(np.frombuffer(array.tobytes(), np.uint8)))
        return self.tensor(array.shape, array.dtype, quantization, len(self.model.buffers) - 1)

    def constant_int4(self, array, quantization):
        nibbles = np.pad(array.ravel(), (0, array.size % 2)).view(np.uint8) & 15
        index = self.constant(nibbles[::2] | nibbles[1::2] << 4, quantization)
        self.graph.tensors[index].shape = list(array.shape)
        self.graph.tensors[index].type = schema.TensorType.INT4
        return index

    def operator(self, name, inputs, output, options=None):
        code = getattr(schema.BuiltinOperator, name)
        self.model.operatorCodes.append(schema.OperatorCodeT(min(code, 127), builtinCode=code))
        kind = getattr(schema.BuiltinOptions, type(options).__name__[:-1]) if options else 0
        operators = self.graph.operators
        operators.append(schema.OperatorT(len(operators), inputs, [output], kind, options))
        self.graph.outputs = [output]
        return output

    def load(self, resolver):
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), b"TFL3")
        self.interpreter = Interpreter(
            model_content=bytes(builder.Output()),
            num_threads={THREADS},
            experimental_op_resolver_type=resolver,
        )
        self.interpreter.allocate_tensors()

    def delegates(self, tensor):
        nodes = self.interpreter._get_ops_details()
        return any(node["op_name"] == "DELEGATE" and tensor in node["inputs"] for node in nodes)

    def run(self, *arrays):
        for index, array in zip(self.graph.inputs, arrays):
            self.interpreter.resize_tensor_input(index, array.shape)  # Nothing, at the same shape.
        self.interpreter.allocate_tensors()
        for index, array in zip(self.graph.inputs, arrays):
            self.interpreter.set_tensor(index, array)
        self.interpreter.invoke()
        return self.interpreter.get_tensor(self.graph.outputs[0])


def quantized(scales, zero_point, axis=0):
    scales = np.array(scales, np.float32, ndmin=1)
    zero_points = np.full(len(scales), zero_point, np.int64)
    return schema.QuantizationParametersT(
        scale=scales, zeroPoint=zero_points, quantizedDimension=axis
    )
"""

RESOLVERS = {
    "xnnpack": "BUILTIN",
    "builtin": "BUILTIN_WITHOUT_DEFAULT_DELEGATES",
    "reference": "BUILTIN_REF",
}
FUSED = {"relu": "RELU", "relu6": "RELU6"}
# Operators of their own, with their options.
POST_OPS = {
    "bias": ("ADD", "schema.AddOptionsT()"),
    "add": ("ADD", "schema.AddOptionsT()"),
    "multiply": ("MUL", "schema.MulOptionsT()"),
    "relu": ("RELU", "None"),
    "relu6": ("RELU6", "None"),
    "elu": ("ELU", "None"),
    "leaky-relu": ("LEAKY_RELU", "schema.LeakyReluOptionsT({0})"),
    "tanh": ("TANH", "None"),
    "sigmoid": ("LOGISTIC", "None"),
    "gelu": ("GELU", "schema.GeluOptionsT(False)"),
    "gelu-tanh": ("GELU", "schema.GeluOptionsT(True)"),
    "hard-swish": ("HARD_SWISH", "None"),
    "prelu": ("PRELU", "None"),
}


def variables_of(conv: Conv) -> list[str]:
    constants = constants_of(conv)
    return [name for name in conv.operand_names if name not in constants]


class Writer:
    """The lines that build a case's model."""

    def __init__(self, conv: Conv) -> None:
        self.conv = conv
        self.lines = ["model = Model()"]
        self.variables = variables_of(conv)
        self.shapes: dict[str, Sequence[Any]] = dict(conv.shapes)
        if (
            conv.dynamic_shapes
        ):  # The source must be the same at each size, for one model to get both.
            sizes = [
                f"(x.shape[{axis}] + {d.padding_low + d.padding_high - d.extent}) // {d.stride} + 1"
                for axis, d in enumerate(conv.window, 1)
            ]
            self.shapes["x"] = [f"x.shape[{axis}]" for axis in range(conv.rank + 2)]
            self.shapes["y"] = ["len(x)", *sizes, conv.result_shape[-1]]
        self.lines += [
            f"{name}_in = model.input({name}{self.quantization(name)})" for name in self.variables
        ]

    def quantization(self, name: str, axis: int = 0) -> str:
        """As a further argument. The scales of x and y are 1, so w's is the case's."""
        conv = self.conv
        if not conv.is_integer:
            return ""
        scale = "channel_scale" if "channel_scale" in conv.shapes else conv.scale
        zero_point = conv.zero_points.get(name, 0)
        return f", quantized({1.0 if name in ('x', 'y') else scale}, {zero_point}, {axis})"

    def operator(
        self, name: str, inputs: list[str], shape: Any, options: str, like: str = "y", to: str = "v"
    ) -> None:
        sizes = ", ".join(map(str, shape))
        output = f"model.tensor([{sizes}], np.{self.conv.result_dtype}{self.quantization(like)})"
        arguments = [f'"{name}"', f"[{', '.join(inputs)}]", output, options]
        self.lines.append(
            f"{to} = model.operator(\n" + "".join(f"    {a},\n" for a in arguments) + ")"
        )

    @staticmethod
    def integers(values: Any) -> str:
        return f"model.constant(np.array({values}, np.int32))"

    def options(self, kind: str, same: bool, ops: list[PostOp], more: str = "") -> str:
        conv = self.conv
        fields = [f"padding=schema.Padding.{'SAME' if same else 'VALID'}"]
        for axis, d in zip("DHW"[-conv.rank :], conv.window, strict=True):
            fields.append(f"stride{axis}={d.stride * d.input_dilation}")
            if d.kernel_dilation > 1:
                fields.append(f"dilation{axis}Factor={d.kernel_dilation}")
        if ops and ops[0].kind in FUSED:
            fields.append(
                f"fusedActivationFunction=schema.ActivationFunctionType.{FUSED[ops.pop(0).kind]}"
            )
        return f"schema.{kind}OptionsT({', '.join(fields)}{more})"

    def forward(self, bias: str, ops: list[PostOp]) -> None:
        conv = self.conv
        # With a stride, SAME pads by the input's size.
        x, same = "x_in", conv.is_same() and not (conv.dynamic_shapes and max(conv.stride) > 1)
        if not same and any(conv.padding_low + conv.padding_high):
            pairs = [(0, 0), *conv.padding_pairs, (0, 0)]
            shape = [f"{n} + {sum(pair)}" for n, pair in zip(self.shapes["x"], pairs, strict=True)]
            self.operator("PAD", [x, self.integers(pairs)], shape, "schema.PadOptionsT()", like="x")
            x = "v"
        axis = 0
        if conv.rank == 3:
            name, w, options = "CONV_3D", "np.moveaxis(w, 0, -1)", self.options("Conv3D", same, ops)
        elif conv.groups > 1 and conv.shapes["w"][-1] == 1:
            multiplier = f", depthMultiplier={conv.shapes['w'][0] // conv.groups}"
            name, w, axis = "DEPTHWISE_CONV_2D", "w.swapaxes(0, 3)", 3
            options = self.options("DepthwiseConv2D", same, ops, multiplier)
        else:
            name, w, options = "CONV_2D", "w", self.options("Conv2D", same, ops)
        constant = "constant_int4" if conv.types["w"] == "s4" else "constant"
        self.lines.append(f"kernel = model.{constant}({w}{self.quantization('w', axis)})")
        self.operator(name, [x, "kernel", bias], self.shapes["y"], options)

    def transposed(self, bias: str, ops: list[PostOp]) -> None:
        conv = self.conv
        if has_dilated_input(conv):
            crops, image, w = crops_of(conv), "x_in", "np.flip(w, (1, 2))"
            overlaps = [d.size - d.input_dilation for d in conv.window]
            same = crops == [(max(n, 0) // 2, n - max(n, 0) // 2) for n in overlaps]
            crops = [(low, max(high, 0)) for low, high in crops]
        else:
            crops, image, w, same = conv.padding_pairs, "y_in", "w.swapaxes(0, 3)", conv.is_same()
        pairs = [(0, 0), *([(0, 0)] * conv.rank if same else crops), (0, 0)]
        shape = [n + sum(pair) for n, pair in zip(conv.result_shape, pairs, strict=True)]
        name, kind = "TRANSPOSE_CONV", "TransposeConv"
        if conv.rank == 3:
            name, kind, w = "CONV_3D_TRANSPOSE", "Conv3D", "np.moveaxis(w, 0, -1)"
        self.lines.append(f"kernel = model.constant({w}{self.quantization('w')})")
        inputs = [self.integers(shape), "kernel", image, bias]
        self.operator(name, inputs, shape, self.options(kind, same, ops))
        if tuple(shape) != conv.result_shape:
            window = [self.integers([low for low, _ in pairs]), self.integers(conv.result_shape)]
            self.operator("SLICE", ["v", *window], conv.result_shape, "schema.SliceOptionsT()")

    def post_op(self, op: PostOp) -> None:
        shape, multiply = self.shapes["y"], "schema.MulOptionsT()"
        other = (
            f"{op.operand}_in" if op.operand in self.variables else f"model.constant({op.operand})"
        )
        if op.kind == "scale" or (op.kind == "add" and op.constants != (1,)):
            factor = f"model.constant(np.array([{op.constants[0]}], np.float32))"
            if op.kind == "scale":
                return self.operator("MUL", ["v", factor], shape, multiply)
            self.operator("MUL", [other, factor], [f"*{op.operand}.shape"], multiply, to="term")
            other = "term"
        name, options = POST_OPS[op.kind]
        self.operator(
            name, ["v", other] if op.operand else ["v"], shape, options.format(*op.constants)
        )

    def build(self) -> list[str]:
        conv = self.conv
        bias, ops = conv.split_bias()
        if conv.is_integer:
            bias = "integer_bias" if "integer_bias" in conv.shapes else ""
            ops = [op for op in ops if op.kind in FUSED]  # The scale is the kernel's.
        zeros = f"np.zeros({conv.result_shape[-1]}, np.{'int32' if conv.is_integer else 'float32'})"
        bias = f"model.constant({bias or zeros}{self.quantization('bias')})"
        if conv.direction == "backward-input" or has_dilated_input(conv):
            self.transposed(bias, ops)
        else:
            self.forward(bias, ops)
        for op in ops:
            self.post_op(op)
        return self.lines


@once_per_case
def model_source(conv: Conv) -> str:
    return "".join(f"{line}\n" for line in Writer(conv).build())


def taking(entry: dict[str, Any], features: list[str], **more: Any) -> dict[str, Any]:
    features = [*features, "asymmetric-padding", "constant-kernel"]
    return {
        "types": [entry],
        "layouts": ["channels-last"],
        "features": features,
        "activations": list(FUSED),
        **more,
    }


FORWARD = [*WINDOW, "dynamic-shapes"]
INTEGERS = [*QUANTIZED_TERMS, "integer-bias", "no-float-bias"]
UNSIGNED = [*(feature for feature in INTEGERS if feature != "channel-scale"), "kernel-zero-point"]


class LiteRt(Library):
    packages = "ai-edge-litert"
    prelude = PRELUDE
    capabilities = [
        taking(
            types("f32", passes=["forward", "fused"]),
            [*FORWARD, *FLOAT_TERMS],
            activations=[kind for kind in POST_OPS if kind != "bias"],
            max_post_ops=4,
        ),
        taking(
            types("f32", passes=["forward", "fused"]),
            ["stride", "padding", "kernel-dilation", "optional-bias", "dynamic-shapes"],
            min_spatial_rank=3,
            max_spatial_rank=3,
        ),
        taking(types("f32", passes=["backward-input"]), ["stride", "padding", "transposed-bias"]),
        taking(
            types("f32", passes=["backward-input"]),
            ["stride", "padding", "kernel-dilation", "transposed-bias"],
            min_spatial_rank=3,
            max_spatial_rank=3,
        ),
        taking(types("f32", passes=["fused"]), [*TRANSPOSED_WINDOW, "optional-bias"]),
        *(  # The range is that of "LiteRT 8-bit quantization specification".
            taking(types("s8", passes=["fused"]), [*window, *INTEGERS], w_range=[-127, 127])
            for window in (FORWARD, TRANSPOSED_WINDOW)
        ),
        taking(types("s8", "s4", passes=["fused"]), [*FORWARD, *INTEGERS], w_range=[-7, 7]),
        *(
            taking(types("u8", passes=["fused"]), [*window, *UNSIGNED])
            for window in (FORWARD, TRANSPOSED_WINDOW)
        ),
    ]

    def identify(self, names: dict[str, Any]) -> tuple[str, str]:
        return importlib.metadata.version("ai-edge-litert"), cpu_name()

    def variants(self, conv: Conv) -> dict[str, Contract]:
        if not conv.is_integer:  # XNNPACK has no CONV_3D.
            return {name: {} for name in RESOLVERS if name != "xnnpack" or conv.rank < 3}
        # The specification expects no agreement to the bit. XNNPACK scales in f32.
        return {
            name: {"rounding": "nearest-any-tie" if name == "xnnpack" else "fixed-point"}
            for name in RESOLVERS
        }

    def source(self, conv: Conv) -> str:
        lines = [model_source(conv), f"model.load(OpResolverType.{RESOLVERS[conv.variant]})"]
        if conv.variant == "xnnpack":
            lines.append("if not model.delegates(kernel):")
            lines.append(
                '    raise NotImplementedError("XNNPACK leaves it to the built-in kernels")'
            )
        variables = variables_of(conv)
        call = f"return model.run({', '.join(variables)})"
        return "\n".join([*lines, "\n", function(variables, [call])])


LIBRARY = LiteRt
