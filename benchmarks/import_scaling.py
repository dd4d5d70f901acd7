"""Measures how the cost of `convcheck import` grows: import_scaling.py PROGRAM [FORMAT]...

Each format is read at one size and at ten times that. A dump is one module, made of renamed copies
of a sample's computations, a log repeats a sample, and a model is a chain of layers. For ONNX, run
this with a Python that has the package.
"""

import functools
import json
import os
import re
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Callable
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


def log(name: str) -> tuple[str, str, str]:
    return "", (DUMPS.parent / "reports" / name).read_text(), ""


def write_text(form: Callable[[], tuple[str, str, str]], path: Path, megabytes: int) -> None:
    start, part, end = form()
    with path.open("w") as dump:
        dump.write(start)
        copies = 0
        while dump.tell() < megabytes * 10**6:
            copies += 1
            dump.write(part.replace("#", str(copies)).replace("!loc", "#loc"))
        dump.write(end)


def write_onnx(path: Path, layers: int) -> None:
    import onnx.parser

    body = "".join(f"y{i} = Conv(x{i}, w)\nx{i + 1} = Relu(y{i})\n" for i in range(layers))
    signature = f"(float[1,4,8] x0, float[4,4,1] w) => (float[1,4,8] x{layers})"
    text = f'<ir_version: 10, opset_import: ["": 21]> chain {signature} {{{body}}}'
    path.write_bytes(onnx.parser.parse_model(text).SerializeToString())


def write_archive(path: Path, layers: int) -> None:
    """With only the fields that are read. PyTorch would take minutes to export as many layers."""

    def tensor(name: str) -> dict[str, object]:
        return {"as_tensor": {"name": name}}

    def node(operation: str, result: str, **inputs: str) -> dict[str, object]:
        given = [{"name": key, "arg": tensor(name)} for key, name in inputs.items()]
        return {"target": f"aten.{operation}", "inputs": given, "outputs": [tensor(result)]}

    def meta(*sizes: int) -> dict[str, object]:
        return {"dtype": 7, "sizes": [{"as_int": size} for size in sizes], "strides": []}

    nodes, values = [], {"w": meta(4, 4, 1), "x0": meta(1, 4, 8)}
    for i in range(layers):
        nodes.append(node("conv1d", f"y{i}", input=f"x{i}", weight="w"))
        nodes.append(node("relu", f"x{i + 1}", self=f"y{i}"))
        values[f"y{i}"] = values[f"x{i + 1}"] = values["x0"]
    graph = {"inputs": [], "outputs": [], "nodes": nodes, "tensor_values": values}
    module = {"graph": graph, "signature": {"input_specs": []}}
    with zipfile.ZipFile(path, "w") as archive:
        model = {"schema_version": {"major": 8}, "graph_module": module}
        archive.writestr("chain/models/model.json", json.dumps(model))


LOGS = ["onednn-verbose.log", "benchdnn.txt", "cudnn-api.log", "cudnn-frontend.log", "miopen.log"]
# What writes each format, and its smaller size: in megabytes, or for a model in layers.
FORMATS: dict[str, tuple[Callable[[Path, int], None], int]] = {
    "hlo": (functools.partial(write_text, hlo), 20),
    "stablehlo": (functools.partial(write_text, stablehlo), 20),
    **{
        Path(name).stem: (functools.partial(write_text, functools.partial(log, name)), 1)
        for name in [*LOGS, "pytorch-params.txt"]
    },
    "onnx": (write_onnx, 1000),
    "torch-export": (write_archive, 1000),
}


def main(program: str, *formats: str) -> None:
    os.environ.setdefault("CONVCHECK_PYTHON", sys.executable)
    for name in formats or FORMATS:
        write, least = FORMATS[name]
        for size in (least, 10 * least):
            with tempfile.TemporaryDirectory() as folder:
                write(Path(folder, "input"), size)
                command = [program, "import", f"{folder}/input", "--out", f"{folder}/cases"]
                child = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
                assert child.stdout is not None
                outcome = child.stdout.read().splitlines()[-2]
                _, status, usage = os.wait4(child.pid, 0)
                assert status == 0
                print(
                    f"{name} {size}: {usage.ru_utime + usage.ru_stime:.2f} s CPU,",
                    f"{usage.ru_maxrss * 1024 / 10**6:.0f} MB; {outcome}",
                    flush=True,
                )


if __name__ == "__main__":
    main(*sys.argv[1:])
