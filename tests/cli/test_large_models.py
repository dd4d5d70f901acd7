"""ONNX files and torch.export archives. The tests in *_cases.py need those libraries."""

import os
import subprocess
import sys
from pathlib import Path

from conftest import BUILD, SOURCE, require, run

PYTHON = os.environ.get("CONVCHECK_PYTHON", "python3")


def test_the_readers_against_the_frameworks():
    modules = "import importlib.util as u; assert all(map(u.find_spec, sys.argv[1:]))"
    needed = ["torchvision", "onnx", "onnxruntime", "pytest"]
    found = subprocess.run([PYTHON, "-c", f"import sys; {modules}", *needed], capture_output=True)
    require(found.returncode == 0, f"a Python with {', '.join(needed)}")
    files = [SOURCE / "tests/cli" / name for name in ("onnx_cases.py", "pytorch_cases.py")]
    tests = [PYTHON, "-B", "-m", "pytest", *files]
    environment = {**os.environ, "PYTHONPATH": str(BUILD / "python"), "CONVCHECK_PYTHON": PYTHON}
    assert subprocess.run(tests, env=environment).returncode == 0


def test_it_says_what_to_install(monkeypatch):
    Path("python").write_text(f'#!/bin/sh\nexec "{sys.executable}" -S "$@"\n')
    Path("python").chmod(0o755)
    Path("model").write_bytes(b"\x08\x0a\x12\x07pytorch")
    monkeypatch.setenv("CONVCHECK_PYTHON", "./python")
    assert "pip install onnx" in run("import", "model", "--out", "cases", code=2)
    monkeypatch.setenv("CONVCHECK_PYTHON", "./absent")
    assert "CONVCHECK_PYTHON" in run("check", "model", code=2)
