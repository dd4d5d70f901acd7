"""Where the compiled programs are."""

import os
from pathlib import Path

# Not resolved: in a build folder the package is a link to its source.
_PACKAGE = Path(os.path.abspath(__file__)).parent


def _find(name: str) -> Path:
    folders = (
        _PACKAGE / "prefix" / "bin",  # In a wheel.
        _PACKAGE / "prefix" / "lib" / "convcheck",
        _PACKAGE / ".." / "..",  # In a build folder, or in lib/convcheck of an installation.
        _PACKAGE / ".." / ".." / ".." / ".." / "bin",
    )
    for folder in folders:
        if os.path.isfile(path := os.path.normpath(folder / name)):
            return Path(path)
    raise FileNotFoundError(
        f"{_PACKAGE} came without the program {name}: install convcheck with pip, "
        "or build it and put build/python on the PYTHONPATH"
    )


def program() -> Path:
    """The `convcheck` program."""
    return _find("convcheck")


def judge() -> Path:
    """The oracle behind `assert_conv`."""
    return _find("convcheck_judge")
