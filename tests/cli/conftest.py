"""End-to-end tests of the program. CTest sets CONVCHECK_BUILD, and runs each file as one test."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("CONVCHECK_BUILD", SOURCE / "build"))
PROGRAM = BUILD / "convcheck"
PYTHON = os.environ.get("CONVCHECK_PYTHON", "python3")
DATA = SOURCE / "tests" / "data"
ZOO = f"plugin:{BUILD}/tests/libconvcheck_zoo.so"
SANITIZED = "CONVCHECK_SANITIZE:BOOL=ON" in (BUILD / "CMakeCache.txt").read_text()


def zoo(faults=""):
    return ["--backend", ZOO, "--option", f"faults={faults}"]


def worker(mode):
    return ["--backend", f"exec:{sys.executable} {SOURCE}/tests/cli/worker.py {PROGRAM} {mode}"]


def execute(*command, code=0, **options):
    """Runs a command, checks its exit code, and returns all that it printed."""
    done = subprocess.run(
        [str(word) for word in command],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        timeout=150,
        **options,
    )
    assert done.returncode == code, done.stdout
    return done.stdout


def run(*arguments, **options):
    return execute(PROGRAM, *arguments, **options)


def fuzz(*flags, cases=60, out="out", **options):
    return run("fuzz", "--seed", 1, "--cases", cases, "--out", out, *flags, **options)


def summary(folder="out"):
    return json.loads((Path(folder) / "summary.json").read_text())


def only_finding(folder="out"):
    """Returns the entry in the summary, and the reproducer's path."""
    (finding,) = summary(folder)["findings"]
    return finding, Path(folder) / finding["file"]


def require(present, what):
    if not present:
        assert not os.environ.get("CONVCHECK_NO_SKIPS"), f"{what} is missing"
        pytest.skip(f"needs {what}")


@pytest.fixture(scope="module")
def jaxlib():
    """Its version."""
    found = subprocess.run(
        [PYTHON, "-c", "import jaxlib; print(jaxlib.__version__)"], capture_output=True, text=True
    )
    require(found.returncode == 0, "JAX")
    return found.stdout.strip()


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    """Each test runs in an empty folder, and must leave no temporary file."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    yield
    assert not list((tmp_path / "tmp").glob("convcheck-*"))
