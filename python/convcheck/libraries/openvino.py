"""OpenVINO's CPU device, with constant and variable weights, and static and dynamic shapes."""

from typing import Any

from convcheck import arrays
from convcheck.conv import Conv, types
from convcheck.libraries.library import THREADS, Contract, Library, constants_of, cpu_name, function

PRELUDE = """\
import sys

sys.modules["openvino_telemetry"] = None  # Or importing OpenVINO sends an event.

import numpy as np
import openvino as ov
import openvino.opset13 as ops

core = ov.Core()
"""

# As expressions of `v`, `operand` and their constants.
POST_OPS = {
    "scale": "ops.multiply(v, {dtype}({0}))",
    "bias": "ops.add(v, {operand})",
    "add": "ops.add(v, {operand})",
    "multiply": "ops.multiply(v, {operand})",
    "side-input": "ops.add(v, ops.multiply({operand}, {dtype}({0})))",
    "relu": "ops.relu(v)",
    "relu6": "ops.clamp(v, 0.0, 6.0)",
    "elu": "ops.elu(v, 1.0)",
    "leaky-relu": "ops.prelu(v, np.array([{0}], {dtype}))",
    "tanh": "ops.tanh(v)",
    "sigmoid": "ops.sigmoid(v)",
}


class OpenVino(Library):
    packages = "openvino"
    prelude = PRELUDE
    environment = ("ONEDNN_MAX_CPU_ISA",)
    capabilities = {
        "types": [
            types(name, passes=["forward", "backward-input", "fused"]) for name in ("f16", "f32")
        ],
        "min_spatial_rank": 1,
        "max_spatial_rank": 3,
        "features": [
            *("feature-groups", "stride", "padding", "asymmetric-padding", "kernel-dilation"),
            *("scale", "channel-scale", "side-input"),
        ],
        "activations": ["relu", "relu6", "elu", "leaky-relu", "tanh", "sigmoid"],
    }
    TEMP = [f"{w}/{s}" for w in ("constant", "variable") for s in ("static", "dynamic")]

    def identify(self, names: dict[str, Any]) -> tuple[str, str]:
        return names["ov"].get_version().split("-")[0], cpu_name()

    def variants(self, conv: Conv) -> dict[str, Contract]:
        return {
            f"{weights}/{shapes}": {}
            for weights in ("constant", "variable")
            for shapes in ("static", "dynamic")
        }

    def source(self, conv: Conv) -> str:
        weights, shapes = conv.variant.split("/")
        constants = constants_of(conv) if weights == "constant" else []
        variables = [name for name in conv.operand_names if name not in constants]
        lines, feeds = [], []
        for name in conv.operand_names:
            shape = conv.broadcast_shape(name)
            if name == "w" and conv.groups > 1:
                shape[:1] = conv.groups, shape[0] // conv.groups
            array = name if tuple(shape) == conv.shapes[name] else f"{name}.reshape({shape})"
            if name in constants:
                lines.append(f"{name}_node = ops.constant({array})")
                continue
            if shapes == "dynamic" and name not in constants_of(conv):
                shape = [-1, shape[1], *[-1] * conv.rank]
            lines.append(
                f"{name}_node = ops.parameter({shape}, np.{arrays.DTYPE_NAMES[conv.types[name]]})"
            )
            feeds.append(array)

        op = "group_convolution" if conv.groups > 1 else "convolution"
        window = (
            f"strides={conv.stride}, pads_begin={conv.padding_low}, pads_end={conv.padding_high}, "
            f"dilations={conv.dilation}"
        )
        if conv.direction == "backward-input":
            lines.append(
                f"v = ops.{op}_backprop_data(y_node, w_node, {window}, output_padding={conv.output_padding})"
            )
        else:
            lines.append(f"v = ops.{op}(x_node, w_node, {window})")
        dtype = f"np.{arrays.DTYPE_NAMES[conv.result_type]}"
        for kind, operand, values in conv.post_ops:
            kind = "add" if kind == "side-input" and values == (1,) else kind
            lines.append(
                f"v = {POST_OPS[kind].format(*values, operand=f'{operand}_node', dtype=dtype)}"
            )
        lines += [
            f"model = ov.Model([v], [{', '.join(f'{name}_node' for name in variables)}])",
            # "CPU Device": without the hint, f32 is computed in bf16 where the CPU has that.
            f'config = {{"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": {THREADS}, "ENABLE_CPU_PINNING": False}}',
            'request = core.compile_model(model, "CPU", config).create_infer_request()',
        ]
        return "\n".join(
            [*lines, "\n", function(variables, [f"return request.infer([{', '.join(feeds)}])[0]"])]
        )


LIBRARY = OpenVino
