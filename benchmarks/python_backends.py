"""What a case costs on the backends that run in Python.

Usage: python_backends.py BUILD_FOLDER rate|share BACKEND[=CASES]...

  rate   cases for each CPU-second of a whole campaign, with every process that it starts
  share  the part of a worker's CPU time, once it has started, that is spent outside its library

The campaigns have seed 1 and the shipped waivers. $CONVCHECK_PYTHON must have the libraries.
"""

import os
import resource
import runpy
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

CORPUS = Path(__file__).resolve().parents[1] / "corpus"
CASES = {
    "xla": 200,
    "xla-passes": 200,
    "iree": 100,
    "openvino": 100,
    "torch": 1000,
    "onnxruntime": 1000,
    "litert": 1000,
}


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def campaign(build: Path, backend: str, library: str, cases: int) -> float:
    """Returns its CPU-seconds."""
    waivers = CORPUS / f"{library}.waivers"
    before = children_seconds()
    with tempfile.TemporaryDirectory() as folder:
        command = [build / "convcheck", "fuzz", "--backend", backend, "--seed", 1, "--jobs", 1]
        command += ["--cases", cases, "--out", folder, "--quiet"]
        command += ["--waivers", waivers] if waivers.exists() else []
        done = subprocess.run([str(word) for word in command], capture_output=True, text=True)
    if done.returncode not in (0, 1):
        sys.exit(done.stdout + done.stderr)
    print(done.stdout, end="")
    return children_seconds() - before


def rate(build: Path, backend: str, library: str, cases: int) -> None:
    seconds = campaign(build, backend, library, cases)
    print(f"{backend}: {cases} cases in {seconds:.1f} CPU-seconds, {cases / seconds:.3g} a second")


def share(build: Path, backend: str, library: str, cases: int) -> None:
    if library == "xla-passes":
        sys.exit("xla-passes runs no case in its worker, so it has only a rate")
    with tempfile.NamedTemporaryFile("r") as log:
        python = os.environ.get("CONVCHECK_PYTHON", "python3")
        command = [python, "-B", __file__, str(build), "worker", backend, log.name]
        campaign(build, f"exec:{shlex.join(command)}", library, cases)
        rows = [map(float, line.split()) for line in log]
    outside, whole = map(sum, zip(*rows, strict=True))
    print(f"{backend}: {outside:.2f} of {whole:.2f} CPU-seconds outside, {outside / whole:.0%}")


def timed_worker(build: Path, backend: str, log: str) -> None:
    """The backend's own worker, which at its end adds a line to the log.

    The time outside is that of the main thread, less its calls into the library. Other threads and
    child processes are the library's.
    """
    sys.path[:1] = [str(build), str(build / "python")]
    from convcheck import worker
    from convcheck.libraries import runner

    inside = 0.0

    def timed(function: Callable[..., Any]) -> Callable[..., Any]:
        def wrapper(*arguments: Any) -> Any:
            nonlocal inside
            start = time.thread_time()
            try:
                return function(*arguments)
            finally:
                inside += time.thread_time() - start

        return wrapper

    exchange = worker.exchange

    def timed_exchange(greeting: worker.Json, answer: Callable[[worker.Json], worker.Json]) -> None:
        main, whole = time.thread_time(), time.process_time() + children_seconds()
        exchange(greeting, answer)
        with open(log, "a") as file:
            outside = time.thread_time() - main - inside
            print(outside, time.process_time() + children_seconds() - whole, file=file)

    worker.exchange = timed_exchange
    if backend == "xla":
        import xla_worker

        xla_worker.run = timed(xla_worker.run)
        xla_worker.main()
    else:
        runner.build, runner.call = timed(runner.build), timed(runner.call)
        runner.release = timed(runner.release)
        sys.argv[1:] = ["serve", backend]
        runpy.run_module("convcheck.libraries", run_name="__main__")


def main() -> None:
    if len(sys.argv) < 4 or sys.argv[2] not in ("rate", "share", "worker"):
        sys.exit(__doc__)
    build, measure, words = Path(sys.argv[1]).resolve(), sys.argv[2], sys.argv[3:]
    if measure == "worker":
        return timed_worker(build, *words)
    for word in words:
        backend, _, count = word.partition("=")
        library = backend.partition(":")[0]
        if library not in CASES:
            sys.exit(f"{backend} is not one of {', '.join(CASES)}")
        cases = int(count or CASES[library])
        (rate if measure == "rate" else share)(build, backend, library, cases)


if __name__ == "__main__":
    main()
