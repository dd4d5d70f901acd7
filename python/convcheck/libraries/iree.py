"""IREE, which compiles the case's StableHLO for each of its CPU targets, and also its ONNX."""

import importlib.metadata
import importlib.util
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
from convcheck.onnx_text import model_text

PRELUDE = """\
import iree.compiler
import iree.runtime
import ml_dtypes
import numpy as np
"""

TARGETS = {
    "host": ("llvm-cpu", "--iree-llvmcpu-target-cpu=host"),
    "generic": ("llvm-cpu", "--iree-llvmcpu-target-cpu=generic"),
    "vmvx": ("vmvx",),
    "onnx": ("llvm-cpu", "--iree-llvmcpu-target-cpu=host"),
}

# What the command iree-import-onnx does.
IMPORT_ONNX = """\
import onnx
from iree.compiler.extras import onnx_importer

model = onnx.shape_inference.infer_shapes(onnx.parser.parse_model(MODEL), data_prop=True)
info = onnx_importer.ModelInfo(model)
imported = info.create_module(context=iree.compiler.ir.Context()).operation
onnx_importer.NodeImporter.define_function(info.main_graph, imported).import_all()
MODULE = imported.get_asm(assume_verified=True)
"""


def fits_onnx(conv: Conv) -> bool:
    if conv.types["x"] == "s32" or not (conv.is_integer or conv.types["x"] == conv.types["y"]):
        return False
    try:
        model_text(conv)
    except NotImplementedError:
        return False
    return True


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
    has_onnx = True

    def identify(self, names: dict[str, Any]) -> tuple[str, str]:
        self.has_onnx = importlib.util.find_spec("onnx") is not None
        return importlib.metadata.version("iree-base-compiler"), cpu_name()

    def variants(self, conv: Conv) -> dict[str, Contract]:
        # StableHLO's specification gives the sums the type of the result.
        narrow = conv.result_type in ("f16", "bf16")
        contract = {"accumulator_type": conv.result_type} if narrow else {}
        takes = dict.fromkeys(TARGETS, True)
        takes["vmvx"] = not {"f16", "bf16", "f64"} & set(conv.types.values())
        takes["onnx"] = self.has_onnx and fits_onnx(conv)
        return {target: contract for target in TARGETS if takes[target]}

    def source(self, conv: Conv) -> str:
        backend, *flags = TARGETS[conv.variant]
        if "f64" in conv.types.values():
            flags.append("--iree-input-demote-f64-to-f32=false")
        names = conv.operand_names
        if conv.variant == "onnx":
            dialect, entry = "onnx", "convolution"
            module = f'MODEL = """\n{model_text(conv)}"""\n{IMPORT_ONNX}'
        else:
            dialect, entry, module = "stablehlo", "main", f'MODULE = """\n{conv.stablehlo()}"""\n'
        return (
            f"{module}"
            "binary = iree.compiler.compile_str(\n"
            f'    MODULE, input_type="{dialect}", target_backends=["{backend}"],\n'
            f"    extra_args={flags},\n"
            ")\n"
            'module = iree.runtime.load_vm_flatbuffer(binary, driver="local-sync")\n\n\n'
        ) + function(names, [f"return np.array(module.{entry}({', '.join(names)}).to_host())"])

    def describe(self, error: Exception) -> tuple[str, str]:
        # The rest of the compiler's report quotes the module, and differs from case to case.
        diagnostic = re.search(r"error: (.*)", str(error))
        if frames := re.findall(r"#\d+ 0x\w+ (mlir::[\w:]+)\(", str(error)):  # It crashed.
            return "error", "\n".join([*str(error).splitlines()[:2], *frames[:8]])
        if not diagnostic:
            return super().describe(error)
        lacks = re.match(r"failed to legalize operation '(stablehlo|torch)\.", diagnostic[1])
        return "unsupported" if lacks else "error", diagnostic[1].split(": %")[0]


LIBRARY = Iree
