"""XLA's compiler for `--backend xla-passes:TARGET`. It compiles modules, and runs none.

It greets as a worker does. A request has "hlo", and may have "sample", "dump_to" and "dump_passes".
The reply has a "status" of ok, unsupported, error or crash; and the "module", a "message" or a
"wait_status".
"""

import importlib.metadata
import itertools
import multiprocessing
import os
import re
import sys
from multiprocessing.connection import Connection
from typing import Any

os.environ["JAX_PLATFORMS"] = "cpu"  # The target is described, so no GPU is opened.

import xla_worker  # noqa: E402  It says what to install if JAX is missing.

# isort: split
import xla_compile  # noqa: E402
from convcheck import worker  # noqa: E402

PROBE = """HloModule probe
ENTRY main {
  x = f32[1,2,3] parameter(0)
  w = f32[2,2,2] parameter(1)
  y = f32[1,2,2] convolution(x, w), window={size=2}, dim_labels=bf0_oi0->bf0
  ROOT z = f32[1,2,2] tanh(y)
}"""


# An instruction of an optimized module, whose result may be a tuple.
INSTRUCTION = re.compile(r"= \(?(\w+)\[([\d,]*)\].*? ([a-z-]+)\((.*)")
# What selects the emitter of a fusion or a call.
EMITTER = re.compile(r'(?:kind=|"kind":"|custom_call_target=")([\w$]+)')
GENERATE_ONE_IN = 32  # Of the modules that hold nothing new.


def kinds_of_instruction(module: str) -> set[tuple[object, ...]]:
    """Each with its type and rank, and for a fusion or a call with its emitter."""
    return {
        (opcode, element, len(re.findall(r"\d+", dims)), *EMITTER.findall(rest))
        for element, dims, opcode, rest in INSTRUCTION.findall(module)
    }


def compile_requests(target: str, connection: Connection) -> None:
    device = None
    while True:
        request = connection.recv()
        try:
            device = device or xla_compile.open_target(target)
            text = xla_worker.for_stablehlo(request.pop("hlo"))
            reply = {"status": "ok", "module": xla_compile.optimize(text, device, **request)}
        except Exception as error:
            reply = xla_worker.describe(error)
        connection.send(reply)


class Compiler:
    """XLA in a child process. Forking a new one after a crash spares importing JAX again."""

    def __init__(self, target: str) -> None:
        self.target = target
        self.start()

    def start(self) -> None:
        context = multiprocessing.get_context("fork")
        self.connection, theirs = context.Pipe()
        self.child = context.Process(
            target=compile_requests, args=(self.target, theirs), daemon=True
        )
        self.child.start()
        theirs.close()

    def compile(self, **request: Any) -> dict[str, Any]:
        try:
            self.connection.send(request)
            return self.connection.recv()
        except (EOFError, OSError):
            self.child.join()
            code = self.child.exitcode or 0
            self.start()
            return {"status": "crash", "wait_status": -code if code < 0 else code << 8}


class Sampler:
    """Machine code takes three quarters of the time, and can only show that the compiler fails.

    So a fuzz job has it generated for each kind of instruction until that has succeeded once, and
    after that for few modules.
    """

    def __init__(self, compiler: Compiler) -> None:
        self.compiler = compiler
        self.can_stop = (
            compiler.target != "cpu"
            and compiler.compile(hlo=PROBE, stop_early=True)["status"] == "ok"
        )
        self.generated: set[tuple[object, ...]] = set()
        self.familiar = itertools.count(1)

    def answer(self, request: dict[str, Any]) -> dict[str, Any]:
        del request["id"]
        if not (request.pop("sample", False) and self.can_stop):
            return self.compiler.compile(**request)
        early = self.compiler.compile(**request, stop_early=True)
        if early["status"] != "ok":
            return early
        kinds = kinds_of_instruction(early["module"])
        if kinds <= self.generated and next(self.familiar) % GENERATE_ONE_IN != 0:
            return early
        whole = self.compiler.compile(**request)
        if whole["status"] == "ok":
            self.generated |= kinds
        return whole


def how_to_get_the_plugin() -> str:
    version = importlib.metadata.version("jaxlib")
    return f"""\
Compiling for a GPU needs no GPU, but JAX's CUDA plugin in the version of jaxlib, and ptxas:
  {sys.executable} -m pip install --no-deps jax-cuda13-plugin=={version} jax-cuda13-pjrt=={version}
  {sys.executable} -m pip install nvidia-cuda-nvcc  # unless the CUDA toolkit is installed"""


def main() -> None:
    target = sys.argv[1]
    compiler = Compiler(target)
    probe = compiler.compile(hlo=PROBE)
    if probe["status"] != "ok":
        why = probe.get("message", "it crashed").splitlines()[0]
        hint = "" if target == "cpu" else f"\n{how_to_get_the_plugin()}"
        sys.exit(f"XLA cannot compile for {target}: {why}{hint}")
    device = "cpu" if target == "cpu" else f"{target.upper()} (deviceless)"
    worker.exchange(xla_worker.identity(f"xla-passes:{target}", device), Sampler(compiler).answer)


if __name__ == "__main__":
    main()
