"""For tests that need one of the libraries in the Python of $CONVCHECK_PYTHON."""

import functools
import subprocess
from pathlib import Path

from conftest import PYTHON, require

MODULES = {
    "torch": "torch",
    "onnxruntime": "onnxruntime",
    "openvino": "openvino",
    "iree": "iree",
    "litert": "ai_edge_litert",
}


@functools.cache
def is_installed(module):
    script = f"import importlib.util as u; assert u.find_spec({module!r})"
    return subprocess.run([PYTHON, "-c", script], capture_output=True).returncode == 0


def need(library):
    require(is_installed(MODULES[library]), library)


def reproducer(body, *inputs, conditions="runs=1"):
    notes = "".join(f"// input {number}: {text}\n" for number, text in enumerate(inputs))
    Path("case.hlo").write_text(
        f"// convcheck reproducer 1\n// conditions: {conditions}\n{notes}"
        f"HloModule case\n\nENTRY main {{\n{body}\n}}\n"
    )
