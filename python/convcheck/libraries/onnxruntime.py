"""ONNX Runtime, at each level of graph optimization and on each provider that computes here."""

import sys
from typing import Any

from convcheck.conv import Conv, types
from convcheck.libraries.library import (
    GPU_CONTRACT,
    THREADS,
    Contract,
    Library,
    constants_of,
    cpu_name,
    function,
)
from convcheck.onnx_text import model_text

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


class OnnxRuntime(Library):
    packages = "onnx onnxruntime"
    prelude = PRELUDE
    environment = ("NVIDIA_TF32_OVERRIDE",)
    capabilities = {
        "types": [
            types("f32", passes=["forward", "backward-input", "fused"]),
            types("f16", passes=["forward", "backward-input", "fused"]),
            *(types(x, w, "s32") for x in ("u8", "s8") for w in ("u8", "s8")),
        ],
        "min_spatial_rank": 1,
        "max_spatial_rank": 4,
        "features": [
            *("feature-groups", "stride", "padding", "asymmetric-padding", "kernel-dilation"),
            *("scale", "channel-scale", "side-input"),
        ],
        "activations": ["relu", "relu6", "elu", "leaky-relu", "tanh", "sigmoid"],
    }
    providers = list(CPU_PROVIDERS)
    TEMP = [*(f"cpu/{level}/constant" for level in LEVELS), "cpu/all/variable"]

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
        providers: dict[str, Contract] = {name: {} for name in self.providers}
        if self.gpu is not None:
            providers = {"cuda": GPU_CONTRACT}
        settings = [*(f"{level}/constant" for level in LEVELS), "all/variable"]
        return {
            f"{provider}/{setting}": contract
            for provider, contract in providers.items()
            for setting in settings
        }

    def source(self, conv: Conv) -> str:
        provider, level, weights = conv.variant.split("/")
        constants = constants_of(conv) if weights == "constant" else []
        variables = [name for name in conv.operand_names if name not in constants]
        lines = [f'model = onnx.parser.parse_model("""\n{model_text(conv, constants)}""")']
        lines += [
            f'model.graph.initializer.append(onnx.numpy_helper.from_array({name}, "{name}"))'
            for name in constants
        ]
        lines += [
            "options = ort.SessionOptions()",
            f"options.graph_optimization_level = ort.GraphOptimizationLevel.{LEVELS[level]}",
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
            f"session = ort.InferenceSession(model.SerializeToString(), options, [{chosen!r}], enable_fallback=0)"
        )
        feeds = ", ".join(f'"{name}": {name}' for name in variables)
        return "\n".join(
            [*lines, "\n", function(variables, [f"return session.run(None, {{{feeds}}})[0]"])]
        )

    def reason_to_decline(self, error: Exception) -> str | None:
        if "fallback to CPU EP has been explicitly disabled" in str(error):
            return "the provider leaves the case to the CPU"
        return str(error) if type(error).__name__ == "NotImplemented" else None


LIBRARY = OnnxRuntime
