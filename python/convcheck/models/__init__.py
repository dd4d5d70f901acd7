"""Takes the convolutions out of ONNX files, torch.export archives and PyTorch modules.

cases = convcheck.models.import_module(model.eval(), torch.randn(1, 3, 224, 224), "cases")
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from convcheck.installation import program

__all__ = ["import_module"]


def import_module(
    module: Any,
    example_input: Any,
    out: str | os.PathLike[str],
    *,
    kwargs: dict[str, Any] | None = None,
    overwrite: bool = False,
) -> list[Path]:
    """Writes a case for each distinct convolution of a torch.nn.Module, and returns their paths.

    `example_input` is a tensor, or a tuple of the module's arguments. It prints what
    `convcheck import` does. If any convolution cannot be taken, it raises ValueError.
    """
    import torch

    arguments = example_input if isinstance(example_input, tuple) else (example_input,)
    exported = torch.export.export(module, arguments, kwargs)
    folder = Path(out).absolute()
    with tempfile.TemporaryDirectory(prefix="convcheck-") as scratch:
        # The cases name this file as their origin.
        archive = f"{type(module).__name__}.pt2"
        torch.export.save(exported, Path(scratch, archive))
        done = subprocess.run(
            [program(), "import", f"--out={folder}", *["--overwrite"] * overwrite, "--", archive],
            cwd=scratch,
            env={**os.environ, "CONVCHECK_PYTHON": sys.executable},
            capture_output=True,
            text=True,
        )
    print(done.stdout, end="")
    if done.returncode != 0:
        raise ValueError(done.stderr.strip())
    return sorted(Path(out).glob("conv-????????????????.hlo"))
