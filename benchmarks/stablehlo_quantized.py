"""stablehlo_quantized.py PROGRAM FOLDER: holds import and eval to StableHLO's quantized tests.

FOLDER is stablehlo/testdata/quantized of a StableHLO checkout. Each file that has a convolution is
imported, and its case is evaluated on the file's own constants. It needs NumPy.
"""

import ast
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np


def convolve(program: str, path: Path, operands: list[Any]) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([program, "import", path, "--out", folder], check=True, capture_output=True)
        (case,) = Path(folder).glob("*.hlo")
        command = [program, "eval", str(case), "--output", f"{folder}/y.npy"]
        for index, operand in enumerate(operands):
            np.save(f"{folder}/{index}.npy", operand)
            command += ["--input", f"{folder}/{index}.npy"]
        subprocess.run(command, check=True, capture_output=True)
        return np.load(f"{folder}/y.npy")


def difference(program: str, path: Path) -> Any:
    """From the expected result, in steps of its quantized type."""
    values: dict[str, Any] = {}
    sums = None
    for name, operation, rest in re.findall(r"(%\w+) = stablehlo\.(\w+)(.*)", path.read_text()):
        operands = [values[operand] for operand in re.findall(r"%\w+", rest)]
        dims = [int(size) for size in re.findall(r"(\d+)x", rest.rsplit("tensor<", 1)[1])]
        types = [(float(s), int(z)) for s, z in re.findall(r"i8:f32, ([\d.E-]+):(-?\d+)", rest)]
        if operation == "constant":
            text = ast.literal_eval(rest.split("dense<")[1].split(">")[0])
            flat = np.frombuffer(bytes.fromhex(text[2:]), "<f4") if isinstance(text, str) else text
            values[name] = np.resize(np.array(flat, np.float32), dims)
        elif operation == "convolution":
            values[name] = sums = convolve(program, path, operands)
        elif operation == "transpose":
            order = ast.literal_eval(rest.split("dims = ")[1].split(" :")[0])
            values[name] = operands[0].transpose(order)
        elif operation == "reshape" or operands[0] is sums and operation == "uniform_quantize":
            values[name] = operands[0].reshape(dims)  # The case has requantized its sums.
        elif operation == "uniform_quantize":
            scale, zero_point = types[-1]
            stored = np.rint(operands[0] / np.float32(scale) + np.float32(zero_point))
            values[name] = np.clip(stored, -128, 127).astype(np.int8)
        elif operation == "uniform_dequantize":
            step, zero_point = types[0]
            values[name] = (operands[0].astype(np.float64) - zero_point) * step
        else:
            return np.abs(np.rint((operands[0] - operands[1]) / step))
    raise ValueError(f"{path} checks nothing")


def main(program: str, folder: str) -> None:
    paths = [p for p in sorted(Path(folder).glob("*.mlir")) if "hlo.convolution" in p.read_text()]
    equal = 0
    for path in paths:
        steps = difference(program, path)
        equal += not steps.any()
        if steps.any():
            print(
                f"{path.name}: {np.count_nonzero(steps)} of {steps.size} differ, by {steps.max()}"
            )
    print(f"{len(paths)} files import, and {equal} match in every element")


if __name__ == "__main__":
    main(*sys.argv[1:])
