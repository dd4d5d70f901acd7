"""Real XLA, through the Python in $CONVCHECK_PYTHON."""

import os
import subprocess
from pathlib import Path

import pytest
from conftest import DATA, SOURCE, execute, require, run

PYTHON = os.environ.get("CONVCHECK_PYTHON", "python3")


@pytest.fixture(autouse=True)
def needs_jax():
    require(
        subprocess.run([PYTHON, "-c", "import jaxlib"], capture_output=True).returncode == 0, "JAX"
    )


def test_xla_parses_what_we_print():
    run("generate", "--seed", 1, "--cases", 300, "--out", "cases")
    for index, path in enumerate(sorted(Path("cases").iterdir())[:80]):
        name = ("group-converter", "group-converter:F5", "lowering", "lowering:minimal")[index % 4]
        text = run("rewrite", path, "--pass", name)
        path.with_suffix(".rewritten.hlo").write_text(text[text.index("HloModule") :])
    files = [*Path("cases").iterdir(), *(SOURCE / "corpus").rglob("*.hlo"), *DATA.rglob("*.hlo")]
    script = "import sys, xla_worker\nfor p in sys.argv[1:]: xla_worker.parse(open(p).read())"
    environment = {**os.environ, "PYTHONPATH": str(SOURCE / "backends")}
    execute(PYTHON, "-B", "-c", script, *files, env=environment)


def test_xla_passes_grouped_convolutions_with_layouts():
    text = run("replay", DATA / "depthwise.hlo", DATA / "two_groups.hlo", "--backend", "xla")
    assert text.count("passes on xla") == 2
