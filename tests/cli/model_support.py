"""What the tests of the model readers share."""

import re
from pathlib import Path

import numpy as np
import onnx
import torch
from conftest import run


def imported(model, *flags, code=0):
    if isinstance(model, onnx.ModelProto):
        onnx.save(model, path := "model.onnx")
    elif isinstance(model, torch.export.ExportedProgram):
        torch.export.save(model, path := "model.pt2")
    else:
        path = model
    return run("import", path, "--out", "cases", "--overwrite", *flags, code=code)


def kept_by_layer(printed):
    entries = re.findall(r"^(cases/\S+)\n.*\n.*\n  kept: (.*)", printed, re.M)
    return {
        name: (path, kept)
        for path, kept in entries
        for name in re.findall(r"^// imported from: \S+ \((.*)\)", Path(path).read_text(), re.M)
    }


def evaluate(case, **arrays):
    flags = []
    for name in re.findall(r"(\w+) = \S+ parameter", Path(case).read_text()):
        np.save(f"{name}.npy", arrays[name])
        flags += ["--input", f"{name}.npy"]
    run("eval", case, *flags, "--output", "result.npy")
    return np.load("result.npy")


def regrouped(kernel, groups):
    """A transposed convolution's kernel with the outputs of all groups side by side, as in HLO."""
    return np.concatenate(np.split(kernel, groups), axis=1)


def small(draw, shape, type=np.float32, low=-3, high=4):
    return np.random.default_rng(draw.getrandbits(32)).integers(low, high, shape).astype(type)
