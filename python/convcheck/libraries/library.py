"""What each library's module defines."""

import abc
from collections.abc import Sequence
from typing import Any

from convcheck.conv import Conv

Contract = dict[str, Any]

# More than one, so that work is split; and fixed, so that it is split alike on every machine.
THREADS = 2

# Any engine of cuDNN may be picked, so a GPU gets what docs/cudnn.md allows the direct ones.
GPU_CONTRACT: Contract = {
    "flags": [
        "truncating-sums",
        "nondeterministic",
        "may-lose-nan",
        "may-spread-nan",
        "loose-relu",
    ],
    "activation_error": 2**14,
}


class Library(abc.ABC):
    packages: str  # What to install.
    prelude: str  # Source that imports the library, and sets it up.
    environment: Sequence[str] = ()  # Variables that change its results.
    capabilities: dict[str, Any]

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
        """Defines `run`, whose parameters are named as operands. The others are global constants."""

    def reason_to_decline(self, error: Exception) -> str | None:
        """If the error only says that the library lacks something."""
        return None


def constants_of(conv: Conv) -> list[str]:
    """The operands that a trained model holds."""
    return [name for name in conv.operand_names if name not in ("x", "y", "side")]


def function(parameters: Sequence[str], lines: Sequence[str]) -> str:
    return f"def run({', '.join(parameters)}):\n" + "".join(f"    {line}\n" for line in lines)


def cpu_flags() -> set[str]:
    with open("/proc/cpuinfo") as lines:
        found = (line for line in lines if line.startswith(("flags", "Features")))
        return set(next(found, "").split())


def cpu_name() -> str:
    """With the instruction sets by which libraries choose their kernels."""
    known = ("avx2", "avx_vnni", "avx512f", "avx512_vnni", "avx512_bf16", "avx512_fp16", "amx_tile")
    flags = cpu_flags()
    return f"cpu ({', '.join(flag for flag in (*known, 'asimd', 'sve') if flag in flags)})"
