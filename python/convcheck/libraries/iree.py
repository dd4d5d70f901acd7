"""IREE, which compiles the case's StableHLO for each of its CPU targets."""

import importlib.metadata
import re
from typing import Any

from convcheck.conv import Conv, types
from convcheck.libraries.library import Contract, Library, cpu_name, function

PRELUDE = """\
import iree.compiler
import iree.runtime
import numpy as np
"""

TARGETS = {
    "host": ("llvm-cpu", "--iree-llvmcpu-target-cpu=host"),
    "generic": ("llvm-cpu", "--iree-llvmcpu-target-cpu=generic"),
    "vmvx": ("vmvx",),
}


class Iree(Library):
    packages = "iree-base-compiler iree-base-runtime"
    prelude = PRELUDE
    capabilities = {
        "types": [
            types("f32", passes=["forward", "fused"]),
            types("f16"),
            types("f16", "f16", "f32"),
            types("f64"),
            types("s32"),
            types("s8", "s8", "s32"),
            types("u8", "u8", "s32"),
        ],
        "min_spatial_rank": 1,
        "max_spatial_rank": 3,
        "layouts": ["channels-first", "channels-last"],
        "features": [
            *("feature-groups", "batch-groups", "stride", "padding", "asymmetric-padding"),
            *("negative-padding", "input-dilation", "kernel-dilation", "partial-reversal"),
            *("scale", "channel-scale", "side-input"),
        ],
        "activations": ["relu", "relu6", "elu", "leaky-relu", "tanh", "sigmoid"],
    }
    TEMP = list(TARGETS)

    def identify(self, names: dict[str, Any]) -> tuple[str, str]:
        return importlib.metadata.version("iree-base-compiler"), cpu_name()

    def variants(self, conv: Conv) -> dict[str, Contract]:
        # StableHLO's specification gives the sums the type of the result.
        contract = {"accumulator_type": "f16"} if conv.result_type == "f16" else {}
        interpreted = not {"f16", "f64"} & set(conv.types.values())
        return {target: contract for target in TARGETS if target != "vmvx" or interpreted}

    def source(self, conv: Conv) -> str:
        backend, *flags = TARGETS[conv.variant]
        if "f64" in conv.types.values():
            flags.append("--iree-input-demote-f64-to-f32=false")
        names = conv.operand_names
        return (
            f'MODULE = """\n{conv.stablehlo()}"""\n'
            "binary = iree.compiler.compile_str(\n"
            f'    MODULE, input_type="stablehlo", target_backends=["{backend}"], extra_args={flags}\n'
            ")\n"
            'module = iree.runtime.load_vm_flatbuffer(binary, driver="local-sync")\n\n\n'
        ) + function(names, [f"return np.array(module.main({', '.join(names)}).to_host())"])

    def reason_to_decline(self, error: Exception) -> str | None:
        lacks = re.search(r"failed to legalize operation '[\w.]+'", str(error))
        return lacks[0] if lacks else None


LIBRARY = Iree
