"""OpenVINO's CPU device, with constant and variable weights, and static and dynamic shapes."""

import re
from typing import Any

import numpy as np

from convcheck import arrays
from convcheck.conv import Conv, types
from convcheck.libraries.library import (
    ACTIVATIONS,
    FLOAT_TERMS,
    QUANTIZED_TERMS,
    THREADS,
    TRANSPOSED_WINDOW,
    WINDOW,
    Contract,
    Library,
    capability,
    constants_of,
    cpu_flags,
    cpu_name,
    crops_of,
    function,
    grouped_shape,
    has_dilated_input,
    saturates_pairs,
    survives_folding,
    transposed_kernel,
)

PRELUDE = """\
import os
import sys

sys.modules["openvino_telemetry"] = None  # Or importing OpenVINO sends an event.
if "ONEDNN_MAX_CPU_ISA" in os.environ:  # Or OpenVINO asks its oneDNN for kernels beyond the limit.
    os.environ.setdefault("OV_CPU_MAX_ISA", os.environ["ONEDNN_MAX_CPU_ISA"])

import ml_dtypes
import numpy as np
import openvino as ov
import openvino.opset13 as ops

core = ov.Core()
"""

# As expressions of `v`, `operand` and their constants.
POST_OPS = {
    "scale": "ops.multiply(v, {dtype}({0}))",
    "bias": "ops.add(v, {operand})",
    "multiply": "ops.multiply(v, {operand})",
    "add": "ops.add(v, ops.multiply({operand}, {dtype}({0})))",
    "relu": "ops.relu(v)",
    "relu6": "ops.clamp(v, 0.0, 6.0)",
    "elu": "ops.elu(v, 1.0)",
    "leaky-relu": "ops.prelu(v, np.array([{0}], {dtype}))",
    "tanh": "ops.tanh(v)",
    "sigmoid": "ops.sigmoid(v)",
    "silu": "ops.swish(v)",
    "gelu": 'ops.gelu(v, "erf")',
    "gelu-tanh": 'ops.gelu(v, "tanh")',
    "hard-swish": "ops.hswish(v)",
    "hard-sigmoid": "ops.hsigmoid(v)",
    "prelu": "ops.prelu(v, {operand})",
    "clip": "ops.clamp(v, {0}, {1})",
}

PLANS = ["constant-kernel", "dynamic-shapes"]
FORWARD = [*WINDOW, "asymmetric-padding", *PLANS]
TRANSPOSED = [*TRANSPOSED_WINDOW, "feature-groups", "kernel-dilation", *PLANS]
PASSES = ["forward", "backward-input", "fused"]
NARROW_FLOATS = ["f16", "bf16"] if "avx512_bf16" in cpu_flags("ONEDNN_MAX_CPU_ISA") else ["f16"]


def ranges_of(conv: Conv, name: str) -> tuple[list[int], list[int]]:
    """The least and greatest integer that a tensor can store, and what they stand for."""
    limits = np.iinfo(arrays.dtype(conv.types[name]))
    stored = [limits.min, limits.max]
    return stored, [end - conv.zero_points[name] for end in stored]


def fake_quantize(node: str, conv: Conv, name: str, to_stored: bool) -> str:
    """Rounds to the values that a tensor of integers can stand for."""
    stored, real = ranges_of(conv, name)
    ends = ", ".join(f"np.float32({end})" for end in real + (stored if to_stored else real))
    return f"ops.fake_quantize({node}, {ends}, 256)"


def halves_weights(conv: Conv) -> bool:
    """Without VNNI, oneDNN does so in a forward layer with an s8 input, to avoid saturation.

    OpenVINO makes that input u8 in all but a grouped 3-d layer, whatever type it was stored in.
    """
    _, (least, _) = ranges_of(conv, "x")
    return not has_dilated_input(conv) and conv.rank == 3 and conv.groups > 1 and least == -128


def window_of(conv: Conv, auto_pad: bool) -> str:
    strides, low, high, more = conv.stride, conv.padding_low, conv.padding_high, ""
    if conv.direction == "backward-input":
        more = f", output_padding={conv.output_padding}"
    elif has_dilated_input(conv):
        crops = crops_of(conv)
        strides, low = conv.input_dilation, [crop for crop, _ in crops]
        high = [max(crop, 0) for _, crop in crops]
        more = f", output_padding={[max(-crop, 0) for _, crop in crops]}"
    elif auto_pad:
        low = high = [0] * conv.rank
        more = f', auto_pad="SAME_{"UPPER" if conv.is_same() else "LOWER"}"'
    return f"strides={strides}, pads_begin={low}, pads_end={high}, dilations={conv.dilation}{more}"


def sums(conv: Conv, auto_pad: bool) -> list[str]:
    op = "ops.group_convolution" if conv.groups > 1 else "ops.convolution"
    window = window_of(conv, auto_pad)
    if conv.direction == "backward-input" or has_dilated_input(conv):
        op += "_backprop_data"
    if not conv.is_integer:
        return [f"v = {op}({conv.operand_names[0]}_node, w_node, {window})"]
    # The form of a quantized model, which OpenVINO gives to its int8 kernels. The kernel needs a
    # scale to be recognized, and a power of two changes no value.
    kernel = "ops.convert(w_node, np.float32)"
    if "w_zero_points" in conv.shapes:
        kernel = f"ops.subtract({kernel}, ops.convert(w_zero_points_node, np.float32))"
    elif conv.zero_points["w"]:
        zero = f"ops.constant(np.{arrays.DTYPE_NAMES[conv.types['w']]}({conv.zero_points['w']}))"
        kernel = f"ops.subtract({kernel}, ops.convert({zero}, np.float32))"
    regroup = "kernel"
    if conv.groups > 1 and not has_dilated_input(conv):
        regroup = f"ops.reshape(kernel, {grouped_shape(conv)}, False)"
    return [
        f"v = ops.subtract(ops.convert(x_node, np.float32), np.float32({conv.zero_points['x']}))",
        f"v = {fake_quantize('v', conv, 'x', to_stored=False)}",
        f"kernel = ops.multiply({kernel}, np.float32(0.5))",
        f"v = ops.multiply({op}(v, {regroup}, {window}), np.float32(2))",
    ]


def arranged(conv: Conv, name: str) -> tuple[str, list[int]]:
    """An operand's array as its node takes it, and that shape."""
    if name == "w" and has_dilated_input(conv):
        groups, outputs, inputs, *window = grouped_shape(conv)
        if groups == 1:
            return f"{transposed_kernel(conv)}[0]", [inputs, outputs, *window]
        return transposed_kernel(conv), [groups, inputs, outputs, *window]
    shape = conv.broadcast_shape(name)
    if name == "w" and conv.groups > 1 and not conv.is_integer:
        shape = grouped_shape(conv)
    elif name == "w_zero_points":
        shape[:2] = shape[1], 1
    return name if tuple(shape) == conv.shapes[name] else f"{name}.reshape({shape})", shape


REQUANTIZED = [types(x, "s8", y, ["fused"]) for x in ("u8", "s8") for y in ("u8", "s8")]
INTEGER_TERMS = [*QUANTIZED_TERMS, "optional-bias", "kernel-zero-point"]


class OpenVino(Library):
    packages = "openvino ml_dtypes"
    prelude = PRELUDE
    environment = ("ONEDNN_MAX_CPU_ISA", "OV_CPU_MAX_ISA")
    capabilities = [
        capability(
            [types("f32", passes=PASSES)], [*FORWARD, *FLOAT_TERMS, "transposed-bias"], ACTIVATIONS
        ),
        capability([types("f32", passes=["fused"])], [*TRANSPOSED, *FLOAT_TERMS], ACTIVATIONS),
        # Each node rounds to 16 bits, so only those are taken that round nothing.
        capability(
            [types(name, passes=PASSES) for name in NARROW_FLOATS],
            [*FORWARD, "optional-bias", "transposed-bias"],
            ["relu", "relu6"],
            post_ops=0,
        ),
        capability(
            REQUANTIZED,
            [*FORWARD, *INTEGER_TERMS, "side-input", "channel-zero-points"],
            ACTIVATIONS,
        ),
        capability(REQUANTIZED, [*TRANSPOSED, *INTEGER_TERMS, "side-input"], ACTIVATIONS),
        # Around any more than this, it moves the scale by dividing, which shows in f32's last bit.
        capability(
            [types(x, "s8", "f32", ["fused"]) for x in ("u8", "s8")],
            [*FORWARD, *INTEGER_TERMS],
            ["relu", "relu6"],
            post_ops=0,
        ),
    ]

    def identify(self, names: dict[str, Any]) -> tuple[str, str]:
        return names["ov"].get_version().split("-")[0], cpu_name("ONEDNN_MAX_CPU_ISA")

    def variants(self, conv: Conv) -> dict[str, Contract]:
        # Its kernels are oneDNN's, whose manual leaves NaN inputs to the caller.
        contract: Contract = {"may_lose_nan_in": ["relu", "relu6", "clip", "hard-sigmoid"]}
        if conv.is_integer:
            # "CPU Device" has the "saturation issue". FakeQuantize rounds after the zero point is
            # added.
            flag = "exact-on-even-kernel-only" if halves_weights(conv) else "saturating-pairs"
            flags = [flag] if saturates_pairs("ONEDNN_MAX_CPU_ISA") else []
            # Its low-precision transformations move a scale past a bias or a clamp.
            if conv.result_type == "f32" and conv.activation != "none":
                flags.append("divides-by-scales")
            contract |= {"flags": flags, "rounding": "nearest-any-tie"}
        variants = {
            f"{weights}/{shapes}": contract
            for weights in ("constant", "variable")
            if weights == "constant" or not (conv.constant_kernel or conv.is_integer)
            for shapes in ("static", "dynamic")
            if shapes == "dynamic" or not conv.dynamic_shapes
        }
        # Under dynamic shapes the model also gets another size, which SAME would pad otherwise.
        same = (conv.is_same() or conv.is_same("low")) and not conv.dynamic_shapes
        if same and conv.direction != "backward-input" and not has_dilated_input(conv):
            variants["constant/dynamic/auto-pad"] = contract
        return variants

    def source(self, conv: Conv) -> str:
        weights, shapes, *form = conv.variant.split("/")
        constants = constants_of(conv) if weights == "constant" else []
        variables = [name for name in conv.operand_names if name not in constants]
        # `ConvolutionMultiplyFusion`, in the API reference, folds a factor into any weights.
        folds = conv.direction == "fused" and conv.result_type == "f32" and not conv.is_integer
        if folds and conv.operands and not survives_folding(conv, constants):
            raise NotImplementedError("weights that leave f32's range when a scale is folded in")
        # A model in f32 is computed in bf16 where the CPU has that, unless it is told otherwise
        # ("CPU Device"). So that is how a case in bf16 is given.
        precision = "bf16" if conv.result_type == "bf16" else "f32"
        lines, feeds = [], []
        for name in conv.operand_names:
            array, shape = arranged(conv, name)
            if shapes == "dynamic" and array == name:
                shape = conv.open_shape(name, -1)
            dtype = arrays.DTYPE_NAMES[conv.types[name]]
            if dtype == "bfloat16":
                array, dtype = f"{array}.astype(np.float32)", "float32"
            if name in constants:
                lines.append(f"{name}_node = ops.constant({array})")
            else:
                lines.append(f"{name}_node = ops.parameter({shape}, np.{dtype})")
                feeds.append(array)

        lines += sums(conv, auto_pad=bool(form))
        dtype = "np.float16" if conv.result_type == "f16" else "np.float32"
        for kind, operand, values in conv.post_ops:
            node = f"{operand}_node"
            if operand and conv.types[operand] in ("s8", "u8"):
                node = f"ops.convert({node}, np.float32)"
            template = POST_OPS["bias" if kind == "add" and values == (1,) else kind]
            lines.append(f"v = {template.format(*values, operand=node, dtype=dtype)}")
        if conv.result_type in ("u8", "s8"):
            rounded = fake_quantize("v", conv, "y", to_stored=True)
            lines.append(f"v = ops.convert({rounded}, np.{conv.result_dtype})")
        lines += [
            f"model = ov.Model([v], [{', '.join(f'{name}_node' for name in variables)}])",
            f'config = {{"INFERENCE_PRECISION_HINT": "{precision}", "ENABLE_CPU_PINNING": False}}',
            f'config["INFERENCE_NUM_THREADS"] = {THREADS}',
            'request = core.compile_model(model, "CPU", config).create_infer_request()',
        ]
        infer = f"return request.infer([{', '.join(feeds)}])[0]"
        if precision == "bf16":
            infer += ".astype(ml_dtypes.bfloat16)"
        return "\n".join([*lines, "\n", function(variables, [infer])])

    def describe(self, error: Exception) -> tuple[str, str]:
        # The first line tells one error from another, and OpenVINO's only says where it was caught.
        cause = re.sub(r"Exception from .*|\[CPU\] \w+ node with name '.*?'", "", str(error))
        cause = cause.strip().partition("\n")[0]
        # After these, the process crashes in some later case. docs/bugs/openvino.md has the fault.
        lasts = "bad combination" in cause or "Broken promise" in cause
        return "device-lost" if lasts else "error", f"{cause}\n{error}"


LIBRARY = OpenVino
