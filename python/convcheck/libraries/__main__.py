"""python -m convcheck.libraries serve|script LIBRARY [GPU]; see backends/python_libraries.h."""

import importlib
import inspect
import os
import sys
from typing import Any, NoReturn

JOB, NAME, *GPU = sys.argv[1:]


def lacks(error: ImportError, packages: str) -> NoReturn:
    sys.exit(
        f"{sys.executable} cannot run {NAME} ({error}). To get it:\n"
        f"  python3 -m venv ~/{NAME}-env && ~/{NAME}-env/bin/pip install {packages}\n"
        f"  export CONVCHECK_PYTHON=~/{NAME}-env/bin/python"
    )


try:
    from convcheck import worker
    from convcheck.conv import Conv
    from convcheck.libraries.library import Library
except ImportError as error:
    lacks(error, "numpy")


class Runner:
    """Runs a library's source, and keeps its plan for as long as the same one is asked for."""

    def __init__(self, library: Library) -> None:
        self.library = library
        self.prelude: dict[str, Any] = {}
        exec(library.prelude, self.prelude)
        self.plans: dict[str, tuple[Any, Any]] = {}  # The last of each variant.

    def compute(self, conv: Conv) -> Any:
        if conv.variant not in self.library.variants(conv):  # TEMPORARY
            raise NotImplementedError("variant")
        source = self.library.source(conv)
        key, run = self.plans.pop(conv.variant, (None, None))
        if run is None or key != self.key(source, conv, run):
            names = {**self.prelude, **conv.operands}
            exec(source, names)
            run = names["run"]
            key = self.key(source, conv, run)
        result = run(*(conv.operands[name] for name in inspect.signature(run).parameters))
        self.plans[conv.variant] = key, run
        return result

    @staticmethod
    def key(source: str, conv: Conv, run: Any) -> Any:
        variables = inspect.signature(run).parameters
        constants = [
            array.tobytes() for name, array in conv.operands.items() if name not in variables
        ]
        return source, conv.description, constants

    def describe(self, error: Exception) -> dict[str, Any]:
        reason = self.library.reason_to_decline(error)
        return worker.describe(NotImplementedError(reason) if reason else error)


def serve(library: Library) -> None:
    # Threads that spin between cases would take the cores of the other jobs.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    try:
        runner = Runner(library)
    except ImportError as error:
        lacks(error, library.packages)
    version, device = library.identify(runner.prelude)
    worker.serve(
        runner.compute,
        name=NAME,
        version=version,
        device=device,
        flags=worker.environment_flags(library.environment),
        variants=library.TEMP,
        describe=runner.describe,
        **library.capabilities,
    )


def write_scripts(library: Library) -> None:
    def answer(request: dict[str, Any]) -> dict[str, Any]:
        conv = Conv(request["convolution"], request["variant"])
        offered = library.variants(conv)
        conv.variant = conv.variant or next(iter(offered), "")
        if conv.variant not in offered:
            return {"message": f"its variants are {', '.join(offered)}, not {conv.variant}"}
        try:
            source = library.source(conv)
        except NotImplementedError as error:
            return {"message": str(error)}
        call = source[source.rindex("def run(") + len("def ") :].split(":")[0]
        return {"prelude": library.prelude, "source": source, "call": call}

    worker.exchange({"name": NAME, "capabilities": library.capabilities}, answer)


LIBRARY = importlib.import_module(f"convcheck.libraries.{NAME}").LIBRARY(
    int(GPU[0]) if GPU else None
)
{"serve": serve, "script": write_scripts}[JOB](LIBRARY)
