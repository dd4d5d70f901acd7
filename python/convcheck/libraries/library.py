"""What each library's module defines."""

import abc
import functools
import os
from collections.abc import Callable, Sequence
from types import CodeType
from typing import Any

import numpy as np

from convcheck.conv import Conv

Contract = dict[str, Any]
Run = Callable[..., Any]

# More than one, so that work is split; and fixed, so that it is split alike on every machine.
THREADS = 2

# It follows each prelude. Else a result that was never written would mostly pass where 0 is right.
POISON = """\
import ctypes

ctypes.CDLL(None).mallopt(-6, 1)  # M_PERTURB: new memory holds 0xFE bytes, and not chance zeros.
"""

# Parts of capabilities.
WINDOW = ["feature-groups", "stride", "padding", "kernel-dilation"]
FLOAT_TERMS = ["scale", "channel-scale", "side-input", "optional-bias"]
QUANTIZED_TERMS = [
    "scale",
    "channel-scale",
    "positive-scales-only",
    "input-zero-point",
    "result-zero-point",
]
# A transposed layer that is quantized, or has post-ops, comes as a convolution of a dilated input.
TRANSPOSED_WINDOW = ["input-dilation", "padding", "asymmetric-padding"]
ACTIVATIONS = [
    *("relu", "relu6", "elu", "leaky-relu", "tanh", "sigmoid", "silu", "gelu", "gelu-tanh"),
    *("hard-swish", "hard-sigmoid", "prelu", "clip", "add", "multiply"),
]


class Library(abc.ABC):
    packages: str  # What to install.
    prelude: str  # Source that imports the library, and sets it up.
    environment: Sequence[str] = ()  # Variables that change its results.
    capabilities: list[dict[str, Any]]
    compiles = False  # Making a plan is slow, and running it leaves nothing in it.

    def __init__(self, gpu: int | None) -> None:
        self.gpu = gpu

    @abc.abstractmethod
    def identify(self, names: dict[str, Any]) -> tuple[str, str]:
        """The version and the device, given the names that the prelude has defined.

        Only this may ask the library what it has: a script is exported without it.
        """

    @abc.abstractmethod
    def variants(self, conv: Conv) -> dict[str, Contract]:
        """Those that take the case. The first is what a user gets by default."""

    @abc.abstractmethod
    def source(self, conv: Conv) -> str:
        """Defines `run`, whose parameters are named as operands. The others are constants.

        An empty line may stand only between top-level statements. Each paragraph is compiled by
        itself, so one that several variants share is compiled once.
        """

    def engine(self, variant: str) -> str:
        """The code behind a variant. The rest of its name says only how that code is called."""
        return variant.split("/")[0]

    def calls_cudnn(self, variant: str) -> bool:
        return self.gpu is not None

    def check_device(self) -> None:
        """Raises unless the device is known to be of use after an error."""
        if self.gpu is not None:
            raise RuntimeError("an illegal access makes every later CUDA call fail")

    def describe(self, error: Exception) -> tuple[str, str]:
        """The worker's status for it, such as "error" or "unsupported", and its message."""
        return "error", f"{type(error).__name__}: {error}"


@functools.lru_cache(maxsize=4096)
def compiled(source: str) -> CodeType:
    return compile(source, "<string>", "exec")


def once_per_case(write: Callable[..., str]) -> Callable[..., str]:
    """For a function of a Conv and more, whose text depends on neither variant nor data."""
    last: list[Any] = [None, ""]

    def remembering(conv: Conv, *more: Any) -> str:
        if last[0] != (key := (conv.description, more)):
            last[:] = key, write(conv, *more)
        return last[1]

    return remembering


def constants_of(conv: Conv) -> list[str]:
    """The operands that a trained model holds."""
    return [name for name in conv.operand_names if name == "w" or conv.is_per_channel(name)]


def survives_folding(conv: Conv, constants: list[str]) -> bool:
    """Whether the weights stay in range as the constant factors that follow are folded in."""
    w = conv.w.reshape(len(conv.w), -1)
    for kind, operand, scale in conv.post_ops:
        if kind not in ("scale", "multiply", "bias", "add") or operand not in ("", *constants):
            break
        if kind in ("scale", "multiply"):
            factor = conv.operands[operand].reshape(-1, 1) if operand else np.float32(scale[0])
            folded = w * factor
            underflows = (abs(folded) < np.finfo(np.float32).tiny) & (factor != 0)
            overflows = np.isinf(folded) | ~np.isfinite(factor)
            if (
                overflows & np.isfinite(w) | underflows & (abs(w) >= np.finfo(np.float32).tiny)
            ).any():
                return False
            w = folded
    return True


def capability(
    entries: list[Any], features: list[str], activations: list[str], post_ops: int = 4
) -> dict[str, Any]:
    """One entry of a library's capabilities, for one to three spatial dimensions."""
    return {
        "types": entries,
        "min_spatial_rank": 1,
        "max_spatial_rank": 3,
        "features": features,
        "activations": activations,
        "max_post_ops": post_ops,
    }


def has_dilated_input(conv: Conv) -> bool:
    return max(conv.input_dilation) > 1


def crops_of(conv: Conv) -> list[tuple[int, int]]:
    """What a transposed convolution cuts from each end, to equal this one of a dilated input.

    Less than nothing at the high end is its output padding.
    """
    crops = [(d.extent - 1 - d.padding_low, d.extent - 1 - d.padding_high) for d in conv.window]
    for (low, high), stride in zip(crops, conv.input_dilation, strict=True):
        if low < 0 or high <= -stride:
            raise NotImplementedError("more padding than a transposed convolution can give")
    return crops


def grouped_shape(conv: Conv) -> list[int]:
    """Of a kernel in channels-first, with its groups as a dimension."""
    features, *rest = conv.shapes["w"]
    return [conv.groups, features // conv.groups, *rest]


def transposed_kernel(conv: Conv) -> str:
    """As that convolution takes it: groups, input features, output features, window."""
    grouped = f"w.reshape({grouped_shape(conv)})"
    return f"np.flip({grouped}, {tuple(range(3, conv.rank + 3))}).swapaxes(1, 2).copy()"


def function(parameters: Sequence[str], lines: Sequence[str], name: str = "run") -> str:
    return f"def {name}({', '.join(parameters)}):\n" + "".join(f"    {line}\n" for line in lines)


def parameters_of(source: str) -> list[str]:
    return source.rpartition("def run(")[2].partition(")")[0].split(", ")


# The instruction sets by which libraries choose their kernels.
INSTRUCTION_SETS = (
    *("avx2", "avx_vnni", "avx512f", "avx512_vnni", "avx512_bf16", "avx512_fp16", "amx_tile"),
    *("asimd", "sve"),
)
# Those that oneDNN may use under each value of ONEDNN_MAX_CPU_ISA.
ONEDNN_LIMITS = {
    "SSE41": (),
    "AVX": (),
    "AVX2": ("avx2",),
    "AVX2_VNNI": ("avx2", "avx_vnni"),
    "AVX512_CORE": ("avx2", "avx512f"),
    "AVX512_CORE_VNNI": ("avx2", "avx512f", "avx512_vnni"),
}


@functools.cache
def cpu_flags(limit: str = "") -> set[str]:
    """`limit` is the variable with which the library can be held to an instruction set."""
    with open("/proc/cpuinfo") as lines:
        found = (line for line in lines if line.startswith(("flags", "Features")))
        flags = set(next(found, "").split())
    allowed = ONEDNN_LIMITS.get(os.environ.get(limit, "").upper(), INSTRUCTION_SETS)
    return flags - set(INSTRUCTION_SETS).difference(allowed)


def saturates_pairs(limit: str = "") -> bool:
    """Whether int8 kernels have only x86's vpmaddubsw, which adds two products in 16 bits."""
    return "ssse3" in cpu_flags(limit) and not cpu_flags(limit) & {"avx_vnni", "avx512_vnni"}


def cpu_name(limit: str = "") -> str:
    """A CPU that is held to AVX2 has the name of one with only that, and so has its faults."""
    return f"cpu ({', '.join(flag for flag in INSTRUCTION_SETS if flag in cpu_flags(limit))})"
