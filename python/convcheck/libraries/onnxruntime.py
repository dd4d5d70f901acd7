"""ONNX Runtime, at each level of graph optimization and on each provider that computes here."""

import re
import sys
from typing import Any

from convcheck.conv import Conv, types
from convcheck.libraries.gpu import DIRECT
from convcheck.libraries.library import (
    ACTIVATIONS,
    FLOAT_TERMS,
    QUANTIZED_TERMS,
    THREADS,
    WINDOW,
    Contract,
    Library,
    capability,
    constants_of,
    cpu_name,
    function,
    once_per_case,
    saturates_pairs,
    survives_folding,
)
from convcheck.onnx_text import model_text

# The start of an error tells it from another, and ONNX Runtime's only says where it was raised.
PREAMBLE = re.compile(
    r"\[ONNXRuntimeError\] : \d+ : \w+ : |Non-zero status code returned while running "
    r"|Name:'.*?' Status Message: |Exception during initialization: "
    r"|/\S+\.(cc|h):\d+ .*?\)( const)?( \[with .*?\])? "
)

PRELUDE = """\
import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # It is read on import.

import numpy as np
import onnx
import onnxruntime as ort

ort.disable_telemetry_events()
"""

LEVELS = {
    "all": "ORT_ENABLE_ALL",
    "extended": "ORT_ENABLE_EXTENDED",
    "basic": "ORT_ENABLE_BASIC",
    "none": "ORT_DISABLE_ALL",
}
# Not all that the library lists: Azure's provider calls a remote service.
CPU_PROVIDERS = {
    "cpu": "CPUExecutionProvider",
    "xnnpack": "XnnpackExecutionProvider",
    "dnnl": "DnnlExecutionProvider",
}
PASSES = ["forward", "backward-input", "fused"]


def taking(
    entries: list[Any], features: list[str], activations: list[str], post_ops: int = 0
) -> dict[str, Any]:
    always = [*WINDOW, "asymmetric-padding", "constant-kernel", "dynamic-shapes"]
    return capability(entries, [*always, *features], activations, post_ops)


@once_per_case
def model_source(conv: Conv, constants: list[str], form: str) -> str:
    text = model_text(conv, constants, conv.dynamic_shapes, form)
    return f'model = onnx.parser.parse_model("""\n{text}""")\n' + "".join(
        f'model.graph.initializer.append(onnx.numpy_helper.from_array({name}, "{name}"))\n'
        for name in constants
    )


class OnnxRuntime(Library):
    packages = "onnx onnxruntime"
    prelude = PRELUDE
    environment = ("NVIDIA_TF32_OVERRIDE",)
    capabilities = [
        taking([types("f32", passes=PASSES)], [*FLOAT_TERMS, "transposed-bias"], ACTIVATIONS, 4),
        # Each node rounds to 16 bits, so only those are taken that round nothing.
        taking(
            [types("f16", passes=PASSES)], ["optional-bias", "transposed-bias"], ["relu", "relu6"]
        ),
        taking(
            [
                *(types(x, w, "s32") for x in ("u8", "s8") for w in ("u8", "s8")),
                *(
                    types(x, w, passes=["fused"])
                    for x, w in (("u8", "u8"), ("u8", "s8"), ("s8", "s8"))
                ),
            ],
            [*QUANTIZED_TERMS, "kernel-zero-point", "integer-bias", "no-float-bias"],
            ["relu"],
        ),
    ]
    providers = list(CPU_PROVIDERS)

    def identify(self, names: dict[str, Any]) -> tuple[str, str]:
        ort = names["ort"]
        available = ort.get_available_providers()
        self.providers = [name for name in self.providers if CPU_PROVIDERS[name] in available]
        if self.gpu is None:
            return ort.__version__, cpu_name()
        if "CUDAExecutionProvider" not in available:
            sys.exit("this ONNX Runtime has no CUDA provider: install onnxruntime-gpu in its place")
        return ort.__version__, f"CUDA device {self.gpu}"

    def variants(self, conv: Conv) -> dict[str, Contract]:
        contract: Contract = {}
        # "Quantize ONNX models", under "When and why do I need to try U8U8?"
        if {conv.types["x"], conv.types["w"]} == {"u8", "s8"} and saturates_pairs():
            contract = {"flags": ["saturating-pairs"]}
        providers = dict.fromkeys(self.providers, contract)
        if self.gpu is not None:
            providers = {"cuda": DIRECT}
        settings = [f"{level}/constant" for level in LEVELS]
        if not conv.constant_kernel:
            settings.append("all/variable")
        # Under dynamic shapes the model also gets another size, which SAME would pad otherwise.
        same = (conv.is_same() or conv.is_same("low")) and not conv.dynamic_shapes
        if conv.direction == "backward-input":  # There, SAME multiplies each size by the stride.
            sizes = zip(conv.spatial_sizes("x"), conv.stride, strict=True)
            same &= all(size % stride == 0 for size, stride in sizes)
        if same:
            settings.append("all/constant/auto-pad")
        if conv.is_integer and conv.direction == "fused":
            settings.append("all/constant/qdq")
        return {
            f"{provider}/{setting}": contract
            for provider, contract in providers.items()
            for setting in settings
        }

    def source(self, conv: Conv) -> str:
        provider, level, weights, *form = conv.variant.split("/")
        constants = constants_of(conv) if weights == "constant" else []
        # "Conv Mul Fusion", in "Graph Optimizations in ONNX Runtime".
        folds = constants and level != "none" and conv.direction == "fused" and not conv.is_integer
        if folds and conv.operands and not survives_folding(conv, constants):
            raise NotImplementedError("weights that leave f32's range when a scale is folded in")
        variables = [name for name in conv.operand_names if name not in constants]
        lines = [
            model_source(conv, constants, "".join(form)),
            "options = ort.SessionOptions()",
            f"options.graph_optimization_level = ort.GraphOptimizationLevel.{LEVELS[level]}",
            "options.log_severity_level = 3",
            f"options.intra_op_num_threads = {THREADS}",
            'options.add_session_config_entry("session.intra_op.allow_spinning", "0")',
        ]
        if provider != "cpu":  # Or the CPU's kernels would pass for this provider's.
            lines.append('options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")')
        chosen = CPU_PROVIDERS.get(provider) or (
            "CUDAExecutionProvider",
            {"device_id": self.gpu, "use_tf32": 0},
        )
        lines.append(
            "session = ort.InferenceSession(\n"
            f"    model.SerializeToString(), options, [{chosen!r}], enable_fallback=0\n)"
        )
        feeds = ", ".join(f'"{name}": {name}' for name in variables)
        return "\n".join(
            [*lines, "\n", function(variables, [f"return session.run(None, {{{feeds}}})[0]"])]
        )

    def describe(self, error: Exception) -> tuple[str, str]:
        if "fallback to CPU EP has been explicitly disabled" in str(error):
            return "unsupported", "the provider leaves the case to the CPU"
        if "Dilation not supported for AutoPadType" in str(error):
            return "unsupported", "auto_pad with a dilated kernel"
        cause = PREAMBLE.sub("", str(error)).strip().partition("\n")[0]
        status = "unsupported" if type(error).__name__ == "NotImplemented" else "error"
        return status, f"{cause}\n{error}"


LIBRARY = OnnxRuntime
