"""LiteRT's interpreter, on XNNPACK, on its built-in kernels and on its reference kernels."""

import importlib.metadata
from typing import Any

from convcheck.conv import Conv, PostOp, types
from convcheck.libraries.library import THREADS, Contract, Library, constants_of, cpu_name, function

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

    def tensor(self, shape, dtype, buffer=0):
        kind = getattr(schema.TensorType, np.dtype(dtype).name.upper())
        self.graph.tensors.append(schema.TensorT(list(shape), kind, buffer, "tensor"))
        return len(self.graph.tensors) - 1

    def input(self, array):
        self.graph.inputs.append(self.tensor(array.shape, array.dtype))
        return self.graph.inputs[-1]

    def constant(self, array):
        self.model.buffers.append(schema.BufferT(np.frombuffer(array.tobytes(), np.uint8)))
        return self.tensor(array.shape, array.dtype, len(self.model.buffers) - 1)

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

    def run(self, *arrays):
        for index, array in zip(self.graph.inputs, arrays):
            self.interpreter.set_tensor(index, array)
        self.interpreter.invoke()
        return self.interpreter.get_tensor(self.graph.outputs[0])
"""

RESOLVERS = {
    "xnnpack": "BUILTIN",
    "builtin": "BUILTIN_WITHOUT_DEFAULT_DELEGATES",
    "reference": "BUILTIN_REF",
}
FUSED = {"relu": "RELU", "relu6": "RELU6"}
# Operators of their own, with their options.
POST_OPS = {
    "add": ("ADD", "schema.AddOptionsT()"),
    "side-input": ("ADD", "schema.AddOptionsT()"),
    "relu": ("RELU", "None"),
    "relu6": ("RELU6", "None"),
}


class Writer:
    """The lines that build a case's model."""

    def __init__(self, conv: Conv) -> None:
        self.conv = conv
        self.lines = ["model = Model()"]
        self.variables = [name for name in conv.operand_names if name not in constants_of(conv)]
        self.lines += [f"{name}_in = model.input({name})" for name in self.variables]

    def operator(self, name: str, inputs: list[str], shape: Any, options: str = "None") -> None:
        self.lines.append(
            f'v = model.operator(\n    "{name}",\n    [{", ".join(inputs)}],\n'
            f"    model.tensor({list(shape)}, np.float32),\n    {options},\n)"
        )

    @staticmethod
    def integers(values: Any) -> str:
        return f"model.constant(np.array({values}, np.int32))"

    def is_same(self) -> bool:
        """Whether the padding is what LiteRT calls SAME."""
        for d, n in zip(self.conv.window, self.conv.spatial_sizes("x"), strict=True):
            total = max((-(-n // d.stride) - 1) * d.stride + d.extent - n, 0)
            if d.padding_low != total // 2 or d.output_size(n) != -(-n // d.stride):
                return False
        return True

    def options(self, kind: str, same: bool, ops: list[PostOp], more: str = "") -> str:
        conv = self.conv
        fields = [f"padding=schema.Padding.{'SAME' if same else 'VALID'}"]
        for axis, d in zip("DHW"[-conv.rank :], conv.window, strict=True):
            fields.append(f"stride{axis}={d.stride}")
            if d.kernel_dilation > 1:
                fields.append(f"dilation{axis}Factor={d.kernel_dilation}")
        if ops and ops[0].kind in FUSED:
            fields.append(
                f"fusedActivationFunction=schema.ActivationFunctionType.{FUSED[ops.pop(0).kind]}"
            )
        return f"schema.{kind}OptionsT({', '.join(fields)}{more})"

    def forward(self, bias: str, ops: list[PostOp]) -> None:
        conv = self.conv
        x, same = "x_in", self.is_same()
        if not same and any(conv.padding_low + conv.padding_high):
            pairs = [(0, 0), *conv.padding_pairs, (0, 0)]
            shape = [n + sum(pair) for n, pair in zip(conv.shapes["x"], pairs, strict=True)]
            self.operator("PAD", [x, self.integers(pairs)], shape, "schema.PadOptionsT()")
            x = "v"
        if conv.rank == 3:
            name, w, options = "CONV_3D", "np.moveaxis(w, 0, -1)", self.options("Conv3D", same, ops)
        elif conv.groups > 1 and conv.shapes["w"][-1] == 1:
            multiplier = f", depthMultiplier={conv.shapes['w'][0] // conv.groups}"
            name, w = "DEPTHWISE_CONV_2D", "w.swapaxes(0, 3)"
            options = self.options("DepthwiseConv2D", same, ops, multiplier)
        else:
            name, w, options = "CONV_2D", "w", self.options("Conv2D", same, ops)
        self.operator(name, [x, f"model.constant({w})", bias], conv.result_shape, options)

    def transposed(self) -> None:
        conv = self.conv
        same = self.is_same()
        pairs = [(0, 0), *([(0, 0)] * conv.rank if same else conv.padding_pairs), (0, 0)]
        shape = [n + sum(pair) for n, pair in zip(conv.result_shape, pairs, strict=True)]
        inputs = [self.integers(shape), "model.constant(w.swapaxes(0, 3))", "y_in"]
        self.operator("TRANSPOSE_CONV", inputs, shape, self.options("TransposeConv", same, []))
        if tuple(shape) != conv.result_shape:
            window = [self.integers([low for low, _ in pairs]), self.integers(conv.result_shape)]
            self.operator("SLICE", ["v", *window], conv.result_shape, "schema.SliceOptionsT()")

    def build(self) -> list[str]:
        conv = self.conv
        ops = conv.post_ops
        bias = f"model.constant(np.zeros({conv.result_shape[-1]}, np.float32))"
        if ops and ops[0].kind == "bias":
            bias = f"model.constant({ops.pop(0).operand})"
        if conv.direction == "backward-input":
            self.transposed()
        else:
            self.forward(bias, ops)
        for kind, operand, _ in ops:
            name, options = POST_OPS[kind]
            other = f"{operand}_in" if operand in self.variables else f"model.constant({operand})"
            self.operator(name, ["v", other] if operand else ["v"], conv.result_shape, options)
        return self.lines


class LiteRt(Library):
    packages = "ai-edge-litert"
    prelude = PRELUDE
    capabilities = {
        "types": [types("f32", passes=["forward", "backward-input", "fused"])],
        "min_spatial_rank": 2,
        "max_spatial_rank": 3,
        "layouts": ["channels-last"],
        "features": [
            "feature-groups",
            "stride",
            "padding",
            "asymmetric-padding",
            "kernel-dilation",
        ],
        "activations": ["relu", "relu6"],
    }
    TEMP = list(RESOLVERS)

    def identify(self, names: dict[str, Any]) -> tuple[str, str]:
        return importlib.metadata.version("ai-edge-litert"), cpu_name()

    def variants(self, conv: Conv) -> dict[str, Contract]:
        if conv.direction == "backward-input" and (
            conv.groups > 1 or conv.rank > 2 or max(conv.dilation) > 1
        ):
            return {}
        if conv.rank == 3 and conv.groups > 1:
            return {}
        return {name: {} for name in RESOLVERS}

    def source(self, conv: Conv) -> str:
        writer = Writer(conv)
        lines = [*writer.build(), f"model.load(OpResolverType.{RESOLVERS[conv.variant]})", "\n"]
        call = f"return model.run({', '.join(writer.variables)})"
        return "\n".join([*lines, function(writer.variables, [call])])


LIBRARY = LiteRt
