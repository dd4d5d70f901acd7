"""Computes a module that XLA has optimized, in NumPy: sums in f64, and each result rounded once.

Scripts that `convcheck export` writes hold a copy of this file. It shares no code with convcheck's
evaluator, so a finding that both show is not an artefact of either.
"""

import itertools
import json
import math
import re
from collections.abc import Sequence
from typing import Any

import ml_dtypes
import numpy as np

TYPES = {"pred": np.bool_, "s8": np.int8, "u8": np.uint8, "s32": np.int32, "f16": np.float16}
TYPES |= {"bf16": ml_dtypes.bfloat16, "f32": np.float32, "f64": np.float64}
TYPES |= {"s4": ml_dtypes.int4, "f8e5m2": ml_dtypes.float8_e5m2}
TYPES |= {"f8e4m3fn": ml_dtypes.float8_e4m3fn}
FUNCTIONS: dict[str, Any] = {
    **{name: getattr(np, name) for name in ("add", "subtract", "multiply", "divide", "abs")},
    **{"maximum": np.maximum, "minimum": np.minimum, "negate": np.negative, "tanh": np.tanh},
    **{"exponential": np.exp, "exponential-minus-one": np.expm1, "round-nearest-even": np.rint},
    **{"and": np.logical_and, "or": np.logical_or, "not": np.logical_not, "select": np.where},
    **{"EQ": np.equal, "NE": np.not_equal, "LT": np.less, "LE": np.less_equal},
    **{"GT": np.greater, "GE": np.greater_equal, "convert": np.asarray, "copy": np.asarray},
    "erf": np.vectorize(math.erf, otypes=[np.float64]),
    "logistic": lambda v: 1 / (1 + np.exp(-v)),
    "clamp": lambda low, v, high: np.minimum(np.maximum(low, v), high),
}
INSTRUCTION = re.compile(r"^ *(ROOT )?%(\S+) = (\(.*?\)|\S+) ([\w-]+)\((.*?)\)(, .*)?$", re.M)


def integers(text: str) -> list[int]:
    return [int(number) for number in re.findall(r"-?\d+", text)]


def pad(v: Any, value: Any, padding: Sequence[Sequence[int]]) -> Any:
    """Each entry is low, high and interior padding. The first two may be negative."""
    for axis, (low, high, interior) in enumerate(padding):
        n = v.shape[axis]
        places: np.ndarray = low + np.arange(n) * (interior + 1)
        size = low + n + max(n - 1, 0) * interior + high
        padded = np.full((size, *np.delete(v.shape, axis)), value, v.dtype)
        inside = (places >= 0) & (places < size)
        padded[places[inside]] = np.moveaxis(v, axis, 0)[inside]
        v = np.moveaxis(padded, 0, axis)
    return v


def windows(sizes: Sequence[int], window: str) -> tuple[Any, ...]:
    """Returns the window's size, its reversal, the number of positions, and the input's indices.

    There is an array of indices for each dimension, by tap and position. Padding is -1.
    """

    def field(name: str, default: int, count: int = 1) -> list[int]:
        found = re.search(rf"\b{name}=(\S+)", window)
        return integers(found[1]) if found else [default] * len(sizes) * count

    indices, size = [], field("size", 1)
    for d, n in enumerate(sizes):
        low, high = field("pad", 0, 2)[2 * d : 2 * d + 2]
        line = pad(np.arange(n), -1, [(low, high, field("lhs_dilate", 1)[d] - 1)])
        taps: np.ndarray = np.arange(size[d]) * field("rhs_dilate", 1)[d]
        indices.append(
            line[taps[:, None] + np.arange(0, len(line) - taps[-1], field("stride", 1)[d])]
        )
    return size, field("rhs_reversal", 0), [index.shape[1] for index in indices], indices


def convolve(kind: str, a: Any, b: Any, dims: list[int], about: dict[str, str]) -> Any:
    """One of the three passes. The attributes describe the forward one, y = conv(x, w)."""
    out = {"BackwardInput": 0, "BackwardFilter": 1}.get(kind, 2)
    tensors = [b, a] if out == 0 else [a, b]
    tensors.insert(out, np.zeros(dims, np.result_type(a, b)))
    x, w, y = (
        tensor.transpose([labels.index(c) for c in roles + "0123456789"[: len(labels) - 2]])
        for tensor, labels, roles in zip(
            tensors, re.split("_|->", about["dim_labels"]), ("bf", "oi", "bf"), strict=True
        )
    )
    features, batches = (int(about.get(f"{k}_group_count", 1)) for k in ("feature", "batch"))
    size, reversal, positions, indices = windows(x.shape[2:], about.get("window", ""))
    due = (x.shape[0] // batches, w.shape[0], *positions), (x.shape[1] // features, *size)
    if due != (y.shape, w.shape[1:]) or len(w) % (features * batches) or x.shape[1] % features:
        raise AssertionError(f"shapes do not go together: x{x.shape} w{w.shape} y{y.shape} {about}")
    n, i, o = y.shape[0], w.shape[1], w.shape[0] // (features * batches)
    for g, tap, at in itertools.product(
        range(features * batches), np.ndindex(*size), np.ndindex(*positions)
    ):
        source = [index[k, p] for index, k, p in zip(indices, tap, at, strict=True)]
        if -1 in source:
            continue
        k = [s - 1 - k if r else k for k, s, r in zip(tap, size, reversal, strict=True)]
        xs = x[(g % batches) * n :, (g % features) * i :][(slice(n), slice(i), *source)]
        ws, ys = w[g * o :][(slice(o), slice(i), *k)], y[:, g * o :][(slice(n), slice(o), *at)]
        if out == 0:
            xs += np.einsum("no,oi->ni", ys, ws)
        elif out == 1:
            ws += np.einsum("no,ni->oi", ys, xs)
        else:
            ys += np.einsum("ni,oi->no", xs, ws)
    return tensors[out]


def call_cudnn(args: list[Any], name: str, dims: list[int], about: dict[str, str]) -> Any:
    kind = about["custom_call_target"].strip('"').removeprefix("__cudnn$conv")
    v = convolve(kind, args[0], args[1], dims, about)
    if kind == "BiasActivationForward":
        config = json.loads(about["backend_config"])["cudnn_conv_backend_config"]
        axis = about["dim_labels"].split("->")[1].index("f")
        if args[2].shape != (dims[axis],) or any(side.shape != v.shape for side in args[3:]):
            raise AssertionError(f"shapes do not go together: {[a.shape for a in args]} {about}")
        v = config["conv_result_scale"] * v + args[2].reshape(-1, *[1] * (len(dims) - 1 - axis))
        v = v + config["side_input_scale"] * args[3] if config["side_input_scale"] else v
        v = {
            "kNone": v,
            "kRelu": np.maximum(v, 0),
            "kRelu6": np.clip(v, 0, 6),
            "kElu": np.where(v > 0, v, np.expm1(v)),
            "kLeakyRelu": np.where(v > 0, v, config["leakyrelu_alpha"] * v),
        }[config["activation_mode"]]
    return np.clip(np.rint(v), -128, 127) if name == "s8" and "Forward" in kind else v


def move(op: str, args: list[Any], dims: list[int], about: dict[str, str]) -> Any:
    v, axes = args[0], integers(about.get("dimensions", ""))
    if op == "broadcast":
        sizes = [dims[d] if d in axes else 1 for d in range(len(dims))]
        return np.broadcast_to(v.transpose(np.argsort(axes)).reshape(sizes), dims)
    if op == "slice":
        return v[tuple(slice(*integers(part)) for part in about["slice"].split("]")[:-1])]
    if op == "pad":
        return pad(v, args[1], [[*integers(p), 0][:3] for p in about["padding"].split("x")])
    if op == "dot":
        names = [list(range(v.ndim)), list(range(v.ndim, v.ndim + args[1].ndim))]
        batch, inner = (integers(about.get(f"lhs_{k}_dims", "")) for k in ("batch", "contracting"))
        shared = integers(about.get("rhs_batch_dims", "") + about.get("rhs_contracting_dims", ""))
        for left, right in zip(batch + inner, shared, strict=True):
            names[1][right] = left
        free = [d for d in names[0] + names[1] if d not in batch + inner]
        return np.einsum(v, names[0], args[1], names[1], batch + free)
    return {
        "reshape": lambda: v.reshape(dims),
        "transpose": lambda: v.transpose(axes),
        "reverse": lambda: np.flip(v, tuple(axes)),
        "concatenate": lambda: np.concatenate(args, axes[0]),
    }[op]()


def interpret(text: str, arrays: Sequence[Any], computation: str = "ENTRY %") -> Any:
    """Returns the result of the entry computation."""
    body = re.search(rf"^{re.escape(computation)}.*?^}}", text, re.M | re.S)
    assert body, computation
    values: dict[str, Any] = {}
    orders: dict[str, list[int]] = {}  # Dimensions from major to minor.
    for root, name, shape, op, operands, rest in INSTRUCTION.findall(body[0]):
        element, sizes, layout = re.findall(r"(\w+)\[(.*?)\]([{][\d,]*)?", shape)[0]
        dims, orders[name] = integers(sizes), integers(layout)[::-1]
        about = dict(re.findall(r", (\w+)=(.*?)(?=, \w+=|$)", rest))
        names = re.findall(r"%([\w.-]+)", operands)
        own = [values[operand] for operand in names]
        args = [
            v.astype(np.int64 if "int" in v.dtype.name or v.dtype == bool else np.float64)
            for v in own
            if not isinstance(v, list)
        ]
        if op == "parameter":
            v = arrays[int(operands)]
        elif op == "constant":
            words = re.findall(r"[\w.+-]+", re.sub(r"/\*.*?\*/", "", operands))
            v = np.reshape([float({"true": "1", "false": "0"}.get(w, w)) for w in words], dims)
        elif op == "iota":
            v = np.indices(dims)[int(about["iota_dimension"])]
        elif op in ("fusion", "call"):
            v = interpret(text, own, about.get("calls", about.get("to_apply", "")) + " ")
        elif op in ("tuple", "get-tuple-element"):
            v = own if op == "tuple" else own[0][int(about["index"])]
        elif op == "bitcast":
            v = own[0].transpose(orders[names[0]]).reshape([dims[d] for d in orders[name]])
            v = v.transpose(np.argsort(orders[name]))
        elif op in ("reduce", "reduce-window"):
            reducer = text[text.index(f"\n{about['to_apply']} ") :]
            step = FUNCTIONS[next(m[3] for m in INSTRUCTION.findall(reducer) if m[0])]
            v, axes = args[0], integers(about.get("dimensions", ""))
            if op == "reduce-window":
                for d, index in enumerate(windows(v.shape, about["window"])[3]):
                    ends = pad(v, args[1], [(0, int(k == d), 0) for k in range(v.ndim)])
                    v = step.reduce(np.take(ends, index, d), d)
            v = step.reduce(v, tuple(axes), initial=args[1].item())
        elif op == "convolution":
            v = convolve("Forward", args[0], args[1], dims, about)
        elif op == "custom-call":
            v = call_cudnn(args, element, dims, about)
        elif op == "compare" or op in FUNCTIONS:
            v = FUNCTIONS[about.get("direction", op)](*args)
        else:
            v = move(op, args, dims, about)
        if not isinstance(v, list):
            v = np.asarray(v).astype(TYPES[element])
        values[name] = [v, np.uint8([])] if shape[0] == "(" and op == "custom-call" else v
        if root:
            values["ROOT"] = values[name]
    return values["ROOT"]
