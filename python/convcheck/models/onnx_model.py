"""Reads an ONNX file with the `onnx` package. It needs no weights, so they may be absent."""

import functools
import math
import os
import re
from collections import ChainMap
from collections.abc import Callable
from typing import Any

import onnx
import onnx.inliner

from convcheck.models.graph import (
    Convolution,
    Dequantize,
    Expression,
    Graph,
    Node,
    Problem,
    Refusal,
    Sizes,
    Tensor,
)
from convcheck.models.onnx_shapes import MAX_SMALL, Scope, attributes_of, static_dims

MAX_FILE_BYTES = 1 << 31  # Protobuf's own limit.
MAX_NODES = 1_000_000
TYPES = {
    "FLOAT": "f32",
    "DOUBLE": "f64",
    "FLOAT16": "f16",
    "BFLOAT16": "bf16",
    "FLOAT8E4M3FN": "f8e4m3fn",
    "FLOAT8E5M2": "f8e5m2",
    "INT4": "s4",
    "INT8": "s8",
    "UINT8": "u8",
    "INT32": "s32",
}
PLAIN = {
    "Abs": "abs",
    "Add": "add",
    "Div": "divide",
    "Erf": "erf",
    "Exp": "exponential",
    "Greater": "compare-GT",
    "GreaterOrEqual": "compare-GE",
    "Identity": "identity",
    "Less": "compare-LT",
    "LessOrEqual": "compare-LE",
    "Max": "maximum",
    "Min": "minimum",
    "Mul": "multiply",
    "Neg": "negate",
    "Pow": "power",
    "PRelu": "leaky-relu",
    "Relu": "relu",
    "Round": "round-nearest-even",
    "Sigmoid": "logistic",
    "Sub": "subtract",
    "Sum": "add",
    "Tanh": "tanh",
    "Where": "select",
}
CONVOLUTIONS = ("Conv", "ConvTranspose", "ConvInteger", "QLinearConv")
# Each takes a node's inputs and attributes, so one with an unknown attribute does not fit.
SPELLED: dict[str, Callable[..., Expression]] = {
    "BatchNormalization": lambda x, *_, epsilon=0, momentum=0, spatial=1, training_mode=0: (
        ("batch-norm", x) if spatial and not training_mode else None
    ),
    "Cast": lambda x, to, saturate=1: ("convert", x),
    "Clip": lambda x, low="", high="", min=-math.inf, max=math.inf: (
        "clamp",
        low or min,
        x,
        high or max,
    ),
    "Dropout": lambda x, given_ratio="", ratio=0, seed=0: ("identity", x),
    "Elu": lambda x, alpha=1.0: ("elu", x, alpha),
    "Gelu": lambda x, approximate=b"none": (
        "gelu-tanh" if approximate == b"tanh" else "gelu-erf",
        x,
    ),
    "HardSigmoid": lambda x, alpha=0.2, beta=0.5: ("hard-sigmoid", x, alpha, beta),
    "HardSwish": lambda x: ("hard-swish", x, 1 / 6, 0.5),
    "LeakyRelu": lambda x, alpha=0.01: ("leaky-relu", x, alpha),
    "QuantizeLinear": lambda x, scale, zero="", axis=1, saturate=1, output_dtype=0, block_size=0: (
        ("quantize", x, scale, zero or 0.0) if saturate and not block_size else None
    ),
    "Swish": lambda x, alpha=1.0: ("swish", x, alpha),
}


def name_of(node: onnx.NodeProto) -> str:
    """PyTorch's exporter numbers its nodes, and names their modules in other places."""
    if str(node.name).startswith("node_") and "".join(node.input[1:2]).endswith(".weight"):
        return str(node.input[1]).removesuffix(".weight")
    for entry in getattr(node, "metadata_props", []):
        scopes = re.findall("'([^']*)'", entry.value) if entry.key.endswith(".name_scopes") else []
        if len(scopes) > 2:
            return str(scopes[-2])
    return str(node.name or node.output[0])


def padding_of(
    given: dict[str, Any], transposed: bool, sizes: list[int], kernel: list[int]
) -> tuple[list[int], list[int]]:
    rank = len(sizes)
    mode = given.get("auto_pad", b"NOTSET").decode() or "NOTSET"
    pads = given.get("pads", [0] * 2 * rank) if mode == "NOTSET" else [0] * 2 * rank
    strides, dilations = given.get("strides", [1] * rank), given.get("dilations", [1] * rank)
    extra = given.get("output_padding", [0] * rank)
    wanted = given.get("output_shape", [])[-rank:]
    if mode not in ("NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"):
        raise Refusal(f"auto_pad '{mode}' is unknown")
    lengths = {len(pads) / 2, *map(len, (strides, dilations, extra, kernel, wanted or sizes))}
    if lengths != {rank} or given.get("kernel_shape", kernel) != kernel or min(strides) < 1:
        raise Refusal("its attributes do not fit its operands")
    low, high = list(pads[:rank]), list(pads[rank:])
    for d in range(rank if mode.startswith("SAME") or wanted else 0):
        extent = (kernel[d] - 1) * dilations[d] + 1
        if transposed:
            result = wanted[d] if wanted else sizes[d] * strides[d]
            total = (sizes[d] - 1) * strides[d] + extra[d] + extent - result
        else:
            total = max((-(-sizes[d] // strides[d]) - 1) * strides[d] + extent - sizes[d], 0)
        low[d] = max(total // 2 if mode == "SAME_UPPER" else total - total // 2, 0)
        high[d] = total - low[d]
    return low, [pad - more for pad, more in zip(high, extra, strict=True)]


def convolution_of(node: onnx.NodeProto) -> Convolution | Problem:
    given = attributes_of(node)
    transposed = node.op_type == "ConvTranspose"
    known = {"auto_pad", "dilations", "group", "kernel_shape", "pads", "strides"}
    if (
        unknown := set(given)
        - known
        - ({"output_padding", "output_shape"} if transposed else set())
    ):
        text = f"the attribute '{min(unknown)}' is unknown, and may change the result"
        return Problem(name_of(node), text)
    inputs = [*node.input, *[""] * 9]
    conv = Convolution(
        name=name_of(node),
        input=inputs[0],
        kernel=inputs[1],
        bias=inputs[2] or None,
        transposed=transposed,
        groups=given.get("group", 1),
        stride=given.get("strides", []),
        dilation=given.get("dilations", []),
        padding=functools.partial(padding_of, given, transposed),
    )
    if node.op_type == "ConvInteger":
        conv.input = Dequantize(inputs[0], 1.0, inputs[2] or 0.0, 1)
        conv.kernel = Dequantize(inputs[1], 1.0, inputs[3] or 0.0, 0)
        conv.bias = None
    elif node.op_type == "QLinearConv":
        conv.input = Dequantize(inputs[0], inputs[1], inputs[2], 1)
        conv.kernel = Dequantize(inputs[3], inputs[4], inputs[5], 0)
        conv.bias = Dequantize(inputs[8], 1.0, 0.0, 0) if inputs[8] else None
        conv.then = lambda sums: ("quantize", sums, inputs[6], inputs[7])
    return conv


def meaning_of(node: onnx.NodeProto) -> Any:
    kind = node.op_type
    pairs = node.domain == "com.microsoft" and kind in ("QuantizeLinear", "DequantizeLinear")
    standard = node.domain in ("", "ai.onnx") or pairs
    if standard and kind in CONVOLUTIONS:
        return convolution_of(node)
    if re.search("conv(?!er)", kind, re.I):
        text = (
            f"{node.domain or 'ai.onnx'}'s {kind} is not supported, only {', '.join(CONVOLUTIONS)}"
        )
        return Problem(name_of(node), text)
    if standard and kind == "DequantizeLinear":
        zero_point = "".join(node.input[2:]) or 0.0
        return Dequantize(
            node.input[0], node.input[1], zero_point, attributes_of(node).get("axis", 1)
        )
    if standard and kind in PLAIN and not node.attribute:
        return (PLAIN[kind], *node.input)
    try:
        return SPELLED[kind](*node.input, **attributes_of(node)) if standard else None
    except (KeyError, TypeError):
        return None


def subgraphs_of(node: onnx.NodeProto) -> list[onnx.GraphProto]:
    return [g for a in node.attribute for g in ([a.g] if a.HasField("g") else a.graphs)]


def tensor_of(scope: Scope, name: str) -> Tensor:
    def values() -> list[float] | None:
        array = scope.array(name)
        return None if array is None else [float(value) for value in array.flat]

    type = scope.types[name].tensor_type.elem_type
    word = (
        onnx.TensorProto.DataType.Name(type) if type in onnx.TensorProto.DataType.values() else ""
    )
    return Tensor(TYPES.get(word, word), static_dims(scope.types[name]), values=values)


def passed_types(node: onnx.NodeProto, body: onnx.GraphProto, scope: Scope) -> dict[str, Any]:
    """The inputs of a Loop's or Scan's body, as they are in its first round."""
    given = attributes_of(node)
    scanned = given.get("num_scan_inputs", 0)
    types = {}
    for index, (value, name) in enumerate(zip(body.input, node.input, strict=False)):
        if (dims := static_dims(scope.types.get(name))) is None:
            continue
        if (position := index - len(node.input) + scanned) >= 0:
            del dims[given.get("scan_input_axes", [0] * scanned)[position]]
        type = scope.types[name].tensor_type.elem_type
        types[value.name] = onnx.helper.make_tensor_type_proto(type, dims)
    return types


def read_subgraphs(
    node: onnx.NodeProto, scope: Scope, outer: Graph, graphs: list[Graph]
) -> set[str]:
    """Returns the names that they use."""
    used: set[str] = set()
    results = []
    first_graph = len(graphs)
    for body in subgraphs_of(node):
        inner = scope.inner()
        inner.enter(body, passed_types(node, body, scope))
        used |= read_graph(body, inner, outer, graphs)
        results.append([inner.types.get(value.name) for value in body.output])
    # A loop's carried values are known if a round keeps their shape.
    if node.op_type in ("Loop", "Scan") and results:
        first = 2 if node.op_type == "Loop" else 0
        carried = node.input[
            first : len(node.input) - attributes_of(node).get("num_scan_inputs", 0)
        ]
        results = [results[0][first // 2 :], [scope.types.get(name) for name in carried]]
    for name, *types in zip(node.output, *results, strict=False):
        dims = [static_dims(type) for type in types]
        if dims[0] is not None and dims.count(dims[0]) == len(dims):
            scope.types[name] = types[0]
        elif node.op_type in ("Loop", "Scan"):
            for graph in graphs[first_graph:]:
                graph.notes.append(f"the sizes are those of the {node.op_type}'s first round")
    return used


def read_graph(body: onnx.GraphProto, scope: Scope, outer: Graph, graphs: list[Graph]) -> set[str]:
    graph = Graph(
        ChainMap({name: tensor_of(scope, name) for name in scope.types.maps[0]}, outer.tensors),
        outputs={value.name for value in body.output},
        open_sizes=scope.open_sizes,
        assumed=scope.assumed,
        dequantized=ChainMap({}, outer.dequantized),
    )
    graphs.append(graph)
    used = set(graph.outputs)
    for node in body.node:
        inputs = [name for name in node.input if name]
        names = [*node.output]
        if node.op_type in CONVOLUTIONS:
            source = graph.dequantized.get(inputs[0])
            stored = source.stored if source else inputs[0]
            names += [inputs[0], stored]
            if lacking := scope.complete(node, stored):
                graph.lacking[inputs[0]] = graph.lacking[stored] = lacking
        if subgraphs_of(node):
            inputs += read_subgraphs(node, scope, graph, graphs)
        else:
            scope.infer(node)
        if scope.assumed.intersection(inputs):
            scope.assumed.update(node.output)
        graph.tensors.update({x: tensor_of(scope, x) for x in names if x in scope.types})
        # These read no element.
        if node.op_type in ("Shape", "Size") or not node.output:
            continue
        used.update(inputs)
        graph.nodes.append(Node(node.op_type, inputs, node.output[0], meaning_of(node)))
        if isinstance(meaning := graph.nodes[-1].meaning, Dequantize):
            graph.dequantized[node.output[0]] = meaning
    return used


def count_nodes(model: onnx.ModelProto) -> int:
    """With the model's functions inlined. One that calls itself has no end."""
    functions = {(f.domain, f.name, f.overload): f for f in model.functions}
    counts: dict[tuple[str, str, str], int] = {}

    def count(nodes: Any) -> int:
        total = len(nodes)
        for node in nodes:
            key = (node.domain, node.op_type, node.overload)
            if key in functions and key not in counts:
                counts[key] = MAX_NODES
                counts[key] = count(functions[key].node)
            total += counts.get(key, 0) + sum(count(body.node) for body in subgraphs_of(node))
        return total

    return count(model.graph.node)


def read(path: str, sizes: Sizes) -> list[Graph]:
    if os.path.getsize(path) > MAX_FILE_BYTES:
        raise Refusal("the file is larger than ONNX's limit of 2 GiB")
    model = onnx.load(path, format="protobuf", load_external_data=False)
    if not model.HasField("graph"):
        raise Refusal("it is not an ONNX model: it has no graph")
    if count_nodes(model) > MAX_NODES:
        raise Refusal(f"the model has more than the limit of {MAX_NODES:,} nodes")
    if model.functions:
        for tensor in model.graph.initializer:
            if math.prod(tensor.dims) > MAX_SMALL:
                tensor.ClearField("raw_data")
        # The inliner passes over a function with another opset, though its operators must mean
        # the same in both.
        versions = {opset.domain: opset.version for opset in model.opset_import}
        for opset in (opset for function in model.functions for opset in function.opset_import):
            opset.version = versions.setdefault(opset.domain, opset.version)
        model = onnx.inliner.inline_local_functions(model, convert_version=False)
    scope = Scope(model, os.path.dirname(path), sizes)
    scope.enter(model.graph, None)
    graphs: list[Graph] = []
    read_graph(model.graph, scope, Graph({}), graphs)
    return graphs
