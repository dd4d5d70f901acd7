"""Computes cases by running the source that a library's exported scripts hold."""

import functools
from types import CodeType
from typing import Any

import numpy as np

from convcheck import arrays, worker
from convcheck.conv import Conv
from convcheck.libraries import gpu
from convcheck.libraries.library import POISON, Contract, Library, Run, compiled, parameters_of


# All of a library's work on a case is in these three, which benchmarks/python_backends.py times.
def build(paragraphs: list[CodeType], names: dict[str, Any]) -> None:
    for code in paragraphs:
        exec(code, names)


def call(run: Run, operands: list[Any]) -> Any:
    return run(*operands)


def release(names: dict[str, Any]) -> None:
    """A plan and its `run` refer to each other, and would be freed during some later case."""
    names.clear()


class Runner:
    def __init__(self, library: Library) -> None:
        self.library = library
        self.prelude: dict[str, Any] = {}
        exec(library.prelude + POISON, self.prelude)
        # For each variant, the key and the names of a plan that may run again.
        self.plans: dict[str, tuple[Any, dict[str, Any]]] = {}

    def variants(self, conv: Conv) -> dict[str, Contract]:
        offered = self.library.variants(conv)
        for name in filter(self.library.calls_cudnn, offered):
            if conv.variant in ("", name):
                rehearse = functools.partial(self.rehearse, Conv(conv.description, name))
                offered[name] = offered[name] | gpu.terms_of(rehearse, conv.result_type)
        return offered

    def rehearse(self, conv: Conv) -> None:
        """Runs it on zeros. An error is left for the real run, unless it has cost the device."""
        for name in conv.operand_names:
            conv.operands[name] = np.zeros(conv.shapes[name], arrays.dtype(conv.types[name]))
        try:
            self.compute(conv)
        except Exception as error:
            if self.describe(error)["status"] == "error" and worker.raises(
                self.library.check_device
            ):
                raise

    def compute(self, conv: Conv) -> Any:
        source = self.library.source(conv)
        variables = parameters_of(source)
        constants = [
            array.tobytes() for name, array in conv.operands.items() if name not in variables
        ]
        # A plan that served an earlier case could cause a failure that no reproducer has.
        key = (self.library.compiles or conv.plan, source, constants)
        kept, names = self.plans.pop(conv.variant, (None, {}))
        try:
            if kept != key:
                release(names)
                names |= self.prelude | conv.operands
                build([compiled(text) for text in source.split("\n\n")], names)
            result = call(names["run"], [conv.operands[name] for name in variables])
            if key[0]:
                self.plans[conv.variant] = key, names
            return result
        finally:
            if conv.variant not in self.plans:
                release(names)

    def describe(self, error: Exception) -> dict[str, Any]:
        if isinstance(error, NotImplementedError | MemoryError):
            return worker.describe(error)
        status, message = self.library.describe(error)
        return {"status": status, "message": message}
