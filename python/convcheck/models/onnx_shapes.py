"""The types and shapes of an ONNX graph, once --size has fixed those of its inputs.

ONNX's own inference stops where an exporter computes sizes in the graph, as for Pad and Resize. So
it is applied one node at a time, and small tensors of sizes are computed on the way.
"""

import contextlib
import math
from collections import ChainMap
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from convcheck.models.graph import Sizes

MAX_SMALL = 1 << 16  # The elements of a constant that is kept, such as a scale for each feature.
MAX_COMPUTED = 64
# Only these are ever evaluated, by ONNX's reference implementation.
COMPUTED = {
    *("Add", "Ceil", "Div", "Equal", "Floor", "Max", "Min", "Mod", "Mul", "Neg", "Sub", "Where"),
    *("Cast", "Concat", "ConstantOfShape", "Expand", "Gather", "Range", "Reshape", "Slice"),
    *("Squeeze", "Transpose", "Unsqueeze"),
}

# The type of their result is known even after an operator that is not.
RETYPING = ("Cast", "DynamicQuantizeLinear", "QuantizeLinear")
# In some opsets ONNX infers nothing for these. Each has the shape of another, on so many inputs.
SHAPED_LIKE = {
    "GreaterOrEqual": ("Greater", 2),
    "LessOrEqual": ("Less", 2),
    "GroupNormalization": ("Identity", 1),
    "MeanVarianceNormalization": ("Identity", 1),
}


def static_dims(type: onnx.TypeProto | None) -> list[int] | None:
    if type is None or not type.tensor_type.HasField("shape"):
        return None
    dims = [d.dim_value if d.HasField("dim_value") else -1 for d in type.tensor_type.shape.dim]
    return dims if min(dims, default=0) >= 0 else None


def attributes_of(node: onnx.NodeProto) -> dict[str, Any]:
    return {a.name: helper.get_attribute_value(a) for a in node.attribute}


def correct_transposed(given: dict[str, Any], x: onnx.TypeProto, y: onnx.TypeProto) -> None:
    """Gives the result the sizes that ONNX Runtime and the reference give, unlike inference."""
    sizes, shape = x.tensor_type.shape.dim, y.tensor_type.shape.dim
    if wanted := given.get("output_shape"):
        # If that crops, inference stops after the features.
        for size in wanted[len(wanted) - (len(sizes) - len(shape)) :] if len(shape) >= 2 else []:
            shape.add().dim_value = size
    elif given.get("auto_pad", b"").startswith(b"SAME") and static_dims(y):
        # Inference adds output_padding to the size that auto_pad asks for.
        strides = given.get("strides", [1] * len(sizes))
        for dim, size, stride in zip(shape[2:], sizes[2:], strides, strict=False):
            dim.dim_value = min(dim.dim_value, size.dim_value * stride)


class Scope:
    def __init__(self, model: onnx.ModelProto, folder: str, sizes: Sizes) -> None:
        self.model = model
        self.folder = folder
        self.sizes = sizes
        self.opsets = {s.domain.replace("ai.onnx", ""): s.version for s in model.opset_import}
        self.types: ChainMap[str, onnx.TypeProto] = ChainMap()
        self.constants: ChainMap[str, onnx.TensorProto] = ChainMap()
        self.open_sizes: list[str] = []
        self.assumed: set[str] = set()  # Tensors whose shapes rest on a size for "*".

    def inner(self) -> "Scope":
        scope = Scope(self.model, self.folder, self.sizes)
        scope.types, scope.constants = self.types.new_child(), self.constants.new_child()
        scope.open_sizes, scope.assumed = self.open_sizes, self.assumed
        return scope

    def enter(self, graph: onnx.GraphProto, given: dict[str, onnx.TypeProto] | None) -> None:
        """`given` has what the node around a subgraph says of its inputs."""
        for tensor in graph.initializer:
            self.define(tensor.name, tensor)
        inputs = {value.name for value in graph.input} if given is None else set()
        for value in (*graph.input, *graph.value_info, *graph.output):
            if value.name in self.types.maps[0]:
                continue
            self.types[value.name] = type = onnx.TypeProto()
            type.CopyFrom(value.type)
            for index, dim in enumerate(type.tensor_type.shape.dim):
                name = dim.dim_param or f"{value.name}:{index}"
                if dim.HasField("dim_value") and dim.dim_value >= 0:
                    continue
                if (size := self.sizes.use(name)) is not None:
                    dim.dim_value = size
                    continue
                dim.Clear()
                if value.name in inputs and name not in self.open_sizes:
                    self.open_sizes.append(name)
        for name, type in (given or {}).items():
            if static_dims(self.types.get(name)) is None:
                self.types[name] = type

    def define(self, name: str, tensor: onnx.TensorProto) -> None:
        self.types[name] = helper.make_tensor_type_proto(tensor.data_type, list(tensor.dims))
        if math.prod(tensor.dims) <= MAX_SMALL:
            self.constants[name] = tensor

    def array(self, name: str) -> Any:
        """None unless it is a small constant. Only here is external data read, if it is there."""
        if name not in self.constants:
            return None
        with contextlib.suppress(OSError, ValueError, onnx.checker.ValidationError):
            return numpy_helper.to_array(self.constants[name], self.folder)
        return None

    def sizes_in(self, name: str) -> Any:
        dims = static_dims(self.types.get(name))
        return self.array(name) if dims is not None and math.prod(dims) <= MAX_COMPUTED else None

    def complete(self, conv: onnx.NodeProto, stored: str) -> list[int]:
        """Fixes the sizes of a convolution's input that depend on data. Returns axes still open.

        `stored` is that input, or the tensor from which it is dequantized.
        """
        name, kernel = conv.input[0], conv.input[3 if conv.op_type == "QLinearConv" else 1]
        weights = static_dims(self.types.get(kernel))
        if static_dims(self.types.get(name)) is not None or not weights:
            return []
        if conv.op_type in ("Conv", "ConvTranspose") and name not in self.types:
            element = self.types[kernel].tensor_type.elem_type
            self.types[name] = helper.make_tensor_type_proto(element, None)
        if name not in self.types or stored not in self.types:
            return []
        shape = self.types[name].tensor_type.shape.dim
        dims = [d.dim_value or None for d in shape] or [None] * len(weights)
        groups = attributes_of(conv).get("group", 1)
        dims[1] = dims[1] or (
            weights[0] if conv.op_type == "ConvTranspose" else weights[1] * groups
        )
        dims = [size or self.sizes.use(f"{name}:{axis}") for axis, size in enumerate(dims)]
        # While an input of the model is open, a size may be missing for that reason alone.
        if not self.open_sizes:
            filled = [size or self.sizes.use(f"*:{axis}") for axis, size in enumerate(dims)]
            if filled != dims:
                self.assumed.add(name)
            dims = filled
        for each in (name, stored):
            element = self.types[each].tensor_type.elem_type
            self.types[each] = helper.make_tensor_type_proto(element, dims)
        return [axis for axis, size in enumerate(dims) if size is None]

    def infer(self, node: onnx.NodeProto) -> None:
        """Defines the node's outputs. What is recorded stays where nothing better follows."""
        if not node.output:
            return
        standard = node.domain in ("", "ai.onnx")
        attributes = attributes_of(node)
        if standard and node.op_type == "Constant" and len(attributes) == 1:
            ((key, value),) = attributes.items()
            if key != "value" and key.startswith(("value_float", "value_int")):
                value = numpy_helper.from_array(np.array(value, "f4" if "float" in key else "i8"))
            if isinstance(value, onnx.TensorProto):
                self.define(node.output[0], value)
        elif standard and node.op_type == "Identity" and node.input[0] in self.constants:
            self.define(node.output[0], self.constants[node.input[0]])
        elif standard and node.op_type == "Shape":
            if (dims := static_dims(self.types.get(node.input[0]))) is not None:
                part = dims[attributes.get("start", 0) : attributes.get("end")]
                self.define(node.output[0], numpy_helper.from_array(np.array(part, np.int64)))
        elif standard and node.op_type in SHAPED_LIKE:
            other, count = SHAPED_LIKE[node.op_type]
            self.infer_standard(helper.make_node(other, node.input[:count], node.output))
        elif standard:
            self.infer_standard(node)
        elif node.domain == "com.microsoft":
            self.infer_quantized(node)

    def infer_standard(self, node: onnx.NodeProto) -> None:
        inputs = [name for name in node.input if name]
        arrays = {name: array for name in inputs if (array := self.sizes_in(name)) is not None}
        types = self.types.new_child()
        if node.op_type in RETYPING and inputs and inputs[0] not in types:
            types[inputs[0]] = helper.make_tensor_type_proto(onnx.TensorProto.FLOAT, None)
        try:
            inferred = onnx.shape_inference.infer_node_outputs(
                onnx.defs.get_schema(node.op_type, self.opsets.get("", 1)),
                node,
                {name: types[name] for name in inputs},
                {name: numpy_helper.from_array(array, name) for name, array in arrays.items()},
                opset_imports=list(self.model.opset_import),
            )
        except Exception:  # A convolution that needs the shape says so.
            return
        if node.op_type == "ConvTranspose" and node.output[0] in inferred:
            correct_transposed(attributes_of(node), self.types[inputs[0]], inferred[node.output[0]])
        for name, type in inferred.items():
            if static_dims(type) is not None or static_dims(self.types.get(name)) is None:
                self.types[name] = type
        dims = static_dims(inferred.get(node.output[0]))
        small = dims is not None and math.prod(dims) <= MAX_COMPUTED
        if node.op_type in COMPUTED and small and set(arrays) == set(inputs):
            with contextlib.suppress(Exception), np.errstate(all="ignore"):
                result = ReferenceEvaluator(node, opsets=self.opsets).run(None, arrays)[0]
                self.define(node.output[0], numpy_helper.from_array(np.asarray(result)))

    def infer_quantized(self, node: onnx.NodeProto) -> None:
        """ONNX Runtime's quantizer puts its own QLinearAdd and the like between convolutions."""
        plain = onnx.NodeProto()
        plain.CopyFrom(node)
        plain.domain = ""
        if not node.op_type.startswith("QLinear"):
            if node.op_type in ("QuantizeLinear", "DequantizeLinear"):
                self.infer_standard(plain)
            return
        plain.op_type = node.op_type.removeprefix("QLinear")
        # Each operand comes with a scale and a zero point, and so does the result.
        operands = node.input[2::3] if plain.op_type == "Concat" else node.input[:-2:3]
        attributes = attributes_of(node)
        if attributes.get("channels_last") or not all(name in self.types for name in operands):
            return
        del plain.input[:], plain.attribute[:]
        plain.input.extend(operands)
        plain.attribute.extend(
            a for a in node.attribute if a.name not in ("channels_last", "opset")
        )
        scope = self.inner()
        for name in operands:
            dims = static_dims(self.types[name])
            scope.types[name] = helper.make_tensor_type_proto(onnx.TensorProto.FLOAT, dims)
        scope.constants = ChainMap()
        scope.infer_standard(plain)
        if (dims := static_dims(scope.types.get(node.output[0]))) is not None:
            stored = self.types[operands[0]].tensor_type.elem_type
            self.types[node.output[0]] = helper.make_tensor_type_proto(stored, dims)
