"""Cases for comparing an export with what the oneDNN plugin hands the library."""

import os
import re
import subprocess
from pathlib import Path

from conftest import PROGRAM, require, run

FILTERS = [
    "f32 transposed bias groups>1",
    "f32 bias-gradient",
    "f32 input-gradient",
    "f32 prelu",
    "f32 clip multiply",
    "f32 add",
    "f32 hard-sigmoid",
    "f32 view constant-kernel",
    "s8 input-zero-point integer-bias",
    "s8 result-zero-point scale",
    "s8 side-input add",
    "f8e5m2",
]


def onednn_cases(each):
    """Files with each feature, which name the installed version and device as a finding does."""
    found = subprocess.run([PROGRAM, "backends", "--backend", "onednn"], capture_output=True)
    require(found.returncode == 0, "oneDNN")
    version, device = re.search(r"onednn ([\d.]+) on (.*)", found.stdout.decode()).groups()
    notes = f"// backend: onednn\n// version: {version}\n// device: {device}\n// origin"
    for seed, terms in enumerate(FILTERS):
        folder = Path(terms.replace(" ", "_"))
        flags = ["--seed", seed, "--cases", each, "--max-elements", 300, "--out", folder]
        run("generate", "--only", terms, *flags)
        for path in sorted(folder.iterdir()):
            text = path.read_text().replace("// origin", notes, 1)
            path.write_text(re.sub(r"(runs=\d+)(?! backward)", r"\1 backward-passes", text))
            yield path


def onednn_log(*command):
    """oneDNN's line for the command's last convolution, without the time. None if it ran none."""
    verbose = {**os.environ, "ONEDNN_VERBOSE": "1"}
    done = subprocess.run(command, capture_output=True, text=True, env=verbose)
    lines = re.findall(r"exec,cpu,((?:de)?convolution,.*),", done.stdout + done.stderr)
    return lines[-1] if lines else None
