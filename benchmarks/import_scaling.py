"""Measures how the cost of `convcheck import` grows: import_scaling.py PROGRAM [MEGABYTES]...

Each dump is one module, made of renamed copies of a sample's computations. The log repeats
a sample of each library's.
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

DUMPS = Path(__file__).resolve().parents[1] / "tests/data/dumps"


def hlo() -> tuple[str, str, str]:
    """Returns a module's start, the part to repeat with # for its number, and its end."""
    text = (DUMPS / "mobile_block_grad.cpu_after_optimizations.txt").read_text()
    body = text[text.index("\n%") :].replace("ENTRY ", "")
    return "HloModule large\n", re.sub(r"%[\w.-]+", r"\g<0>.#", body), ""


def stablehlo() -> tuple[str, str, str]:
    text = (DUMPS / "mobile_block_grad.mlir").read_text().replace("#loc", "!loc")
    body = text[text.index("  func.func") : text.index("\n} loc") + 1]
    return "module @large {\n", re.sub(r"@\w+", r"\g<0>_#", body), "}\n"


def logs() -> tuple[str, str, str]:
    names = ["onednn-verbose.log", "benchdnn.txt", "cudnn-api.log", "cudnn-frontend.log"]
    names += ["miopen.log", "pytorch-params.txt"]
    return "", "".join((DUMPS.parent / "reports" / name).read_text() for name in names), ""


def main(program: str, *sizes: str) -> None:
    for form in (hlo, stablehlo, logs):
        start, part, end = form()
        for megabytes in map(int, sizes or ("20", "200")):
            with tempfile.TemporaryDirectory() as folder:
                with open(f"{folder}/dump", "w") as dump:
                    dump.write(start)
                    copies = 0
                    while dump.tell() < megabytes * 10**6:
                        copies += 1
                        dump.write(part.replace("#", str(copies)).replace("!loc", "#loc"))
                    dump.write(end)
                command = [program, "import", dump.name, "--out", f"{folder}/cases"]
                child = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
                assert child.stdout is not None
                outcome = child.stdout.read().splitlines()[-2]
                _, status, usage = os.wait4(child.pid, 0)
                assert status == 0
                print(
                    f"{form.__name__} {megabytes} MB: {usage.ru_utime + usage.ru_stime:.2f} s CPU,",
                    f"{usage.ru_maxrss * 1024 / 10**6:.0f} MB; {outcome}",
                )


if __name__ == "__main__":
    main(*sys.argv[1:])
