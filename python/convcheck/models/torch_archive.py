"""Reads what torch.export.save writes.

torch.export.load unpickles parts of an archive and evaluates others, and so runs whatever the
file's author chose. This reads only the graph's JSON and raw tensors, and needs no PyTorch.
"""

import contextlib
import functools
import json
import math
import re
import zipfile
from collections.abc import Callable
from typing import Any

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
from convcheck.models.torch_sizes import Symbols

MAX_JSON_BYTES = 256 << 20
MAX_CONSTANT_BYTES = 1 << 19
COMPUTED = object()  # A number that the graph computes.
SCHEMAS = range(5, 9)  # The major versions that have these fields.
# By the schema's number: the name in HLO, and the format in Python's struct.
TYPES = {
    1: ("u8", "B"),
    2: ("s8", "b"),
    3: ("s16", "h"),
    4: ("s32", "i"),
    5: ("s64", "q"),
    6: ("f16", ""),
    7: ("f32", "f"),
    8: ("f64", "d"),
    9: ("complex32", ""),
    10: ("complex64", ""),
    11: ("complex128", ""),
    13: ("bf16", ""),
    29: ("f8e4m3fn", ""),
    30: ("f8e5m2", ""),
}
PLAIN = {
    "abs": "abs",
    "alias": "identity",
    "clamp_max": "minimum",
    "clamp_min": "maximum",
    "detach": "identity",
    "div": "divide",
    "erf": "erf",
    "exp": "exponential",
    "expm1": "exponential-minus-one",
    "ge": "compare-GE",
    "gt": "compare-GT",
    "le": "compare-LE",
    "lt": "compare-LT",
    "maximum": "maximum",
    "minimum": "minimum",
    "mul": "multiply",
    "neg": "negate",
    "pow": "power",
    "relu": "relu",
    "round": "round-nearest-even",
    "sigmoid": "logistic",
    "tanh": "tanh",
    "where": "select",
}


def clamp(self: str, min: Any = None, max: Any = None) -> Expression:
    return ("clamp", -math.inf if min is None else min, self, math.inf if max is None else max)


def quantize(
    input: str, scale: Any, zero_point: Any, quant_min: int, quant_max: int, **_: Any
) -> Any:
    if not isinstance(scale, float) or (quant_min, quant_max) in ((0, 255), (-128, 127)):
        return ("quantize", input, scale, zero_point)
    low, high = ((bound - zero_point) * scale for bound in (quant_min, quant_max))
    return ("quantize", ("clamp", low, input, high), scale, zero_point)


# Each takes a node's arguments by name, so one with an unknown argument does not fit.
SPELLED: dict[str, Callable[..., Any]] = {
    "_native_batch_norm_legit_no_training": lambda input, **_: ("batch-norm", input),
    "_to_copy": lambda self, **_: ("convert", self),
    "add": lambda self, other, alpha=1: ("add", self, other) if alpha == 1 else None,
    "batch_norm": lambda input, training, **_: None if training else ("batch-norm", input),
    "clamp": clamp,
    "clip": clamp,
    "clone": lambda self, memory_format=None: ("identity", self),
    "contiguous": lambda self, memory_format=None: ("identity", self),
    "dequantize_per_channel": lambda input, scales, zero_points, axis, **_: Dequantize(
        input, scales, zero_points or 0.0, axis
    ),
    "dequantize_per_tensor": lambda input, scale, zero_point, **_: Dequantize(
        input, scale, zero_point, 0
    ),
    "dropout": lambda input, p, train: None if train else ("identity", input),
    "elu": lambda self, alpha=1.0: ("elu", self, alpha),
    "gelu": lambda self, approximate="none": (
        "gelu-tanh" if approximate == "tanh" else "gelu-erf",
        self,
    ),
    "hardsigmoid": lambda self: ("hard-sigmoid", self, 1 / 6, 0.5),
    "hardswish": lambda self: ("hard-swish", self, 1 / 6, 0.5),
    "hardtanh": lambda self, min_val=-1, max_val=1: ("clamp", min_val, self, max_val),
    "leaky_relu": lambda self, negative_slope=0.01: ("leaky-relu", self, negative_slope),
    "prelu": lambda self, weight: ("leaky-relu", self, ("features", weight)),
    "quantize_per_tensor": quantize,
    "relu6": lambda self: ("clamp", 0, self, 6),
    "silu": lambda self: ("swish", self, 1),
    "sub": lambda self, other, alpha=1: ("subtract", self, other) if alpha == 1 else None,
    "to": lambda self, **_: ("convert", self),
}
CONVOLUTION = re.compile(r"conv(_transpose)?[123]d|_?convolution")
# These choose among cuDNN's algorithms.
HARMLESS = {"benchmark", "deterministic", "cudnn_enabled", "allow_tf32"}


def convolution_of(name: str, operation: str, given: dict[str, Any], rank: int) -> Any:
    if COMPUTED in given.values():
        return Problem(name, "its window or its groups depend on the data")

    def each(key: str, usual: int) -> list[int]:
        values = given.pop(key, None) or [usual]
        return list(values) * rank if len(values) == 1 else list(values)

    mode = given.pop("padding") if isinstance(given.get("padding"), str) else ""
    pads, extra, dilation = each("padding", 0), each("output_padding", 0), each("dilation", 1)
    transposed = given.pop("transposed", "transpose" in operation)

    def padding(_: list[int], kernel: list[int]) -> tuple[list[int], list[int]]:
        if mode != "same":
            return pads, [p - e * transposed for p, e in zip(pads, extra, strict=True)]
        totals = [d * (k - 1) for d, k in zip(dilation, kernel, strict=True)]
        return [total // 2 for total in totals], [total - total // 2 for total in totals]

    conv = Convolution(
        name=name,
        input=given.pop("input"),
        kernel=given.pop("weight"),
        bias=given.pop("bias", None),
        transposed=transposed,
        groups=given.pop("groups", 1),
        stride=each("stride", 1),
        dilation=dilation,
        padding=padding,
    )
    if unknown := set(given) - HARMLESS:
        return Problem(name, f"the argument '{min(unknown)}' is unknown, and may change the result")
    return conv


def read_json(archive: zipfile.ZipFile, member: str) -> Any:
    if archive.getinfo(member).file_size > MAX_JSON_BYTES:
        raise Refusal(f"{member} is larger than the limit of 256 MiB")
    return json.loads(archive.read(member))


class Reader:
    def __init__(self, archive: zipfile.ZipFile, member: str, sizes: Sizes) -> None:
        self.archive = archive
        model = read_json(archive, member)
        if (major := model["schema_version"]["major"]) not in SCHEMAS:
            raise Refusal(f"version {major} of torch.export's schema is not supported")
        self.symbols = Symbols(model, sizes)
        self.graphs: list[Graph] = []
        self.stored = self.find_stored(member, model["graph_module"]["signature"]["input_specs"])
        self.read_graph(model["graph_module"]["graph"])

    def find_stored(self, member: str, inputs: list[dict[str, Any]]) -> dict[str, str]:
        """For each input of the graph that the archive has as raw bytes, the member."""
        root, _, stem = member.removesuffix(".json").rpartition("/models/")
        members = {}
        for kind in ("weights", "constants"):
            config = f"{root}/data/{kind}/{stem}_{kind}_config.json"
            if config in self.archive.NameToInfo:
                for name, entry in read_json(self.archive, config)["config"].items():
                    if not entry["use_pickle"]:
                        members[name] = f"{root}/data/{kind}/{entry['path_name']}"
        stored = {}
        for kind, spec in (item for given in inputs for item in given.items()):
            if (name := spec.get(f"{kind}_name")) in members:
                stored[spec["arg"]["name"]] = members[name]
        return stored

    def values(self, name: str, format: Any, dims: list[int] | None) -> list[float] | None:
        member = self.archive.NameToInfo.get(self.stored.get(name, ""))
        if not format or dims is None or member is None or member.file_size > MAX_CONSTANT_BYTES:
            return None
        values = memoryview(self.archive.read(member)).cast(format).tolist()
        # Otherwise it is a view of a larger tensor.
        return [float(value) for value in values] if len(values) == math.prod(dims) else None

    def tensor_of(self, name: str, meta: dict[str, Any]) -> Tensor:
        type, format = TYPES.get(meta["dtype"], (f"number {meta['dtype']}", ""))
        dims, strides = self.known(meta["sizes"]), self.known(meta["strides"])
        return Tensor(type, dims, strides or [], functools.partial(self.values, name, format, dims))

    def known(self, sizes: list[dict[str, Any]]) -> list[int] | None:
        values = [size for given in sizes if (size := self.symbols.size(given)) is not None]
        return values if len(values) == len(sizes) else None

    def argument(self, given: dict[str, Any], body: dict[str, Any], used: list[str]) -> Any:
        """Adds the tensors in it to `used`."""
        ((kind, value),) = given.items()
        if kind in ("as_tensor", "as_tensors", "as_optional_tensors"):
            entries = [value] if kind == "as_tensor" else value
            used += [
                e["name"] for entry in entries if "name" in (e := entry.get("as_tensor", entry))
            ]
            return value["name"] if kind == "as_tensor" else None
        if kind == "as_graph":
            self.read_graph(value["graph"])
        if kind == "as_sym_ints":
            sizes = [body["sym_int_values"][v["as_name"]] if "as_name" in v else v for v in value]
            return self.known(sizes) or COMPUTED
        if kind == "as_sym_int":
            size = self.symbols.size(
                body["sym_int_values"][value["as_name"]] if "as_name" in value else value
            )
            return COMPUTED if size is None else size
        if kind in ("as_sym_float", "as_sym_bool"):
            return COMPUTED
        return None if kind == "as_none" else float(value) if kind == "as_float" else value

    def read_graph(self, body: dict[str, Any]) -> None:
        graph = Graph({name: self.tensor_of(name, t) for name, t in body["tensor_values"].items()})
        if self.symbols.examples:
            graph.notes.append(
                f"the sizes are the example's: --size {' --size '.join(self.symbols.examples)}"
            )
        self.graphs.append(graph)
        outputs: list[str] = []
        for given in body["outputs"]:
            self.argument(given, body, outputs)
        graph.outputs = set(outputs)
        for node in body["nodes"]:
            self.read_node(node, body, graph)

    def read_node(self, node: dict[str, Any], body: dict[str, Any], graph: Graph) -> None:
        used: list[str] = []
        results: list[str] = []
        given = {a["name"]: self.argument(a["arg"], body, used) for a in node["inputs"]}
        for result in node["outputs"]:
            self.argument(result, body, results)
        # "torch.ops.aten.relu_.default"
        library, operation = [*node["target"].removeprefix("torch.ops.").split("."), ""][:2]
        operation = operation.removesuffix("_")
        if operation.startswith(("sym_", "_assert")):
            return
        modules = node.get("metadata", {}).get("nn_module_stack", "").split(";")[-1].split(",")
        name = "".join(modules[1:2]) or "".join(results[:1]) or operation
        meaning = None
        if library == "aten" and CONVOLUTION.fullmatch(operation):
            rank = len(graph.tensors[given["weight"]].dims or []) - 2
            meaning = convolution_of(name, operation, given, rank)
        elif re.search("conv(?!er)", operation):
            meaning = Problem(name, f"{node['target']} is not supported")
        elif library == "aten" and operation in ("scalar_tensor", "full"):
            value = given.get("s", given.get("fill_value"))
            if isinstance(value, int | float):
                graph.tensors[results[0]].values = lambda: [float(value)]
        elif library == "aten" and operation in PLAIN:
            if given.pop("rounding_mode", None) is None:
                meaning = (PLAIN[operation], *given.values())
        elif library in ("aten", "quantized_decomposed") and operation in SPELLED:
            with contextlib.suppress(TypeError):
                meaning = SPELLED[operation](**given)
        if isinstance(meaning, Dequantize):
            graph.dequantized[results[0]] = meaning
        if COMPUTED in given.values() and isinstance(meaning, tuple):
            meaning = None
        graph.nodes.append(Node(operation, used, "".join(results[:1]), meaning))


def read(archive: zipfile.ZipFile, sizes: Sizes) -> list[Graph]:
    names = archive.namelist()
    models = [
        n
        for n in names
        if re.fullmatch(r"[^/]*/models/[^/]*\.json|serialized_exported_program\.json", n)
    ]
    if models:
        return [graph for member in models for graph in Reader(archive, member, sizes).graphs]
    if any(name.endswith("/data.pkl") for name in names):
        raise Refusal(
            "this is a PyTorch checkpoint or TorchScript file. It is a pickle, which could run "
            "code, and is never loaded: write the model with torch.export.save, or as ONNX"
        )
    kind = "a Keras model" if "model.weights.h5" in names else "a ZIP file"
    raise Refusal(f"this is {kind}, and no archive of torch.export.save: unpack it, or export ONNX")
