"""IREE, which compiles the case's StableHLO for each of its CPU targets."""

import importlib.metadata
import re
from typing import Any

from convcheck.conv import Conv, types
from convcheck.libraries.library import (
    ACTIVATIONS,
    FLOAT_TERMS,
    WINDOW,
    Contract,
    Library,
    cpu_name,
    function,
)

PRELUDE = """\
import iree.compiler
import iree.runtime
import ml_dtypes
import numpy as np
"""

TARGETS = {
    "host": ("llvm-cpu", "--iree-llvmcpu-target-cpu=host"),
    "host-O3": ("llvm-cpu", "--iree-llvmcpu-target-cpu=host", "--iree-opt-level=O3"),
    "generic": ("llvm-cpu", "--iree-llvmcpu-target-cpu=generic"),
    "vmvx": ("vmvx",),
}


class Iree(Library):
    packages = "iree-base-compiler iree-base-runtime ml_dtypes"
    prelude = PRELUDE
    compiles = True
    capabilities = [
        {
            "types": [
                types("f32", passes=["forward", "fused"]),
                types("f16"),
                types("f16", "f16", "f32"),
                types("bf16"),
                types("bf16", "bf16", "f32"),
                types("f64"),
                types("s32"),
                types("s8", "s8", "s32"),
                types("u8", "u8", "s32"),
                types("s8", passes=["fused"]),
            ],
            "min_spatial_rank": 1,
            "max_spatial_rank": 3,
            "layouts": ["channels-first", "channels-last"],
            "features": [
                *WINDOW,
                *FLOAT_TERMS,
                *("batch-groups", "asymmetric-padding", "negative-padding", "input-dilation"),
                *(
                    "partial-reversal",
                    "input-zero-point",
                    "kernel-zero-point",
                    "channel-zero-points",
                ),
                *("result-zero-point", "integer-bias"),
            ],
            "activations": ACTIVATIONS,
            "max_post_ops": 4,
        }
    ]

    def identify(self, names: dict[str, Any]) -> tuple[str, str]:
        return importlib.metadata.version("iree-base-compiler"), cpu_name()

    def variants(self, conv: Conv) -> dict[str, Contract]:
        # StableHLO's specification gives the sums the type of the result.
        narrow = conv.result_type in ("f16", "bf16")
        contract = {"accumulator_type": conv.result_type} if narrow else {}
        interpreted = not {"f16", "bf16", "f64"} & set(conv.types.values())
        return {target: contract for target in TARGETS if target != "vmvx" or interpreted}

    def source(self, conv: Conv) -> str:
        backend, *flags = TARGETS[conv.variant]
        if "f64" in conv.types.values():
            flags.append("--iree-input-demote-f64-to-f32=false")
        names = conv.operand_names
        return (
            f'MODULE = """\n{conv.stablehlo()}"""\n'
            "binary = iree.compiler.compile_str(\n"
            f'    MODULE, input_type="stablehlo", target_backends=["{backend}"],\n'
            f"    extra_args={flags},\n"
            ")\n"
            'module = iree.runtime.load_vm_flatbuffer(binary, driver="local-sync")\n\n\n'
        ) + function(names, [f"return np.array(module.main({', '.join(names)}).to_host())"])

    def describe(self, error: Exception) -> tuple[str, str]:
        # The rest of the compiler's report quotes the module, and differs from case to case.
        diagnostic = re.search(r"error: (.*)", str(error))
        if not diagnostic:
            return super().describe(error)
        lacks = diagnostic[1].startswith("failed to legalize operation 'stablehlo.")
        return "unsupported" if lacks else "error", diagnostic[1].split(": %")[0]


LIBRARY = Iree
