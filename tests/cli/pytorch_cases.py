"""Tests on PyTorch's modules, as its exporters write them. test_large_models.py runs them."""

import contextlib
import json
import os
import pickle
import random
import re
import zipfile
from collections import Counter
from pathlib import Path

import model_zoo
import numpy as np
import pytest
import torch
from conftest import run, zoo
from model_support import evaluate, imported, kept_by_layer, regrouped, small
from onnx_cases import WEIGHTS, conv, model_of
from torch import nn


class Layers(nn.Module):
    def __init__(self, **layers):
        super().__init__()
        self.layers = nn.ModuleDict(layers)

    def forward(self, x):
        return [layer(x) for layer in self.layers.values()]


@pytest.mark.filterwarnings("ignore")
def test_pytorchs_windows_give_what_it_computes():
    draw, layers, inputs = random.Random(3), {}, {}
    for index in range(48):
        rank, transposed = draw.choice([1, 2, 3]), index % 2 == 1

        def each(*choices, rank=rank):
            return tuple(draw.choice(choices) for _ in range(rank))

        given = {"groups": draw.choice([1, 2]), "dilation": each(1, 2), "padding": each(0, 1, 2)}
        if index % 6 == 0:
            given["padding"] = draw.choice(["same", "same", "valid"])
        else:
            given["stride"] = each(1, 2, 3)
        if transposed:
            given["output_padding"] = tuple(map(draw.randrange, given["stride"]))
        elif index % 6 == 2:
            given["padding_mode"] = draw.choice(["reflect", "replicate", "circular"])
        layer = getattr(nn, f"Conv{'Transpose' * transposed}{rank}d")(4, 6, each(1, 2, 3), **given)
        for parameter in layer.parameters():
            parameter.data = torch.tensor(small(draw, parameter.shape))
        batch = draw.choice([[], [1], [2]])
        layers[f"n{index}"] = layer
        inputs[f"n{index}"] = torch.tensor(small(draw, [*batch, 4, *each(5, 6)]))

    class Each(Layers):
        def forward(self, inputs):
            return [layer(inputs[name]) for name, layer in self.layers.items()]

    printed = imported(torch.export.export(Each(**layers), (inputs,)))
    assert "cut: the pad of the input" in printed
    cases = kept_by_layer(printed)
    for name, layer in layers.items():
        w, b = (parameter.detach().numpy() for parameter in layer.parameters())
        w = regrouped(w, layer.groups) if layer.transposed else w
        x = inputs[name] if inputs[name].dim() == w.ndim else inputs[name][None]
        due = layer(x).detach().numpy()
        if layer.padding_mode != "zeros":
            pads = [pad for pad in reversed(layer.padding) for _ in "lr"]
            x = nn.functional.pad(x, pads, layer.padding_mode)
        got = evaluate(cases[f"layers.{name}"][0], input=x.numpy(), kernel=w, bias=b)
        assert np.array_equal(got, due), layer


class Unusual(nn.Conv1d):
    def forward(self, x, narrow):
        batch = x.shape[0]
        kernels = self.weight.repeat(batch, 1, 1)
        each_its_own = torch.conv1d(x.reshape(1, batch * 4, 5), kernels, groups=batch)
        chosen = torch.cond(
            x.sum() > 0,
            lambda x: torch.conv1d(x, self.weight).relu(),
            lambda x: torch.conv1d(x, self.weight).tanh(),
            (x,),
        )
        with torch.autocast("cpu", torch.bfloat16):
            half = torch.conv1d(x, self.weight)
        return each_its_own, chosen, half, torch.conv1d(2 * narrow.float(), self.weight)


def test_pytorchs_subgraphs_computed_groups_and_narrow_operands():
    example = (torch.ones(2, 4, 5), torch.ones(1, 4, 7, dtype=torch.float8_e4m3fn))
    dims = ({0: torch.export.Dim.DYNAMIC}, None)
    exported = torch.export.export(Unusual(4, 6, 3), example, dynamic_shapes=dims)
    printed = imported(exported, "--size", "x:0=3")
    for part in ("feature_group_count=3", "kept: relu", "kept: tanh", "convolution(bf16[3,4,5]"):
        assert part in printed
    assert "from 5 places" in printed and "cut: the input's dequantization from f8e4m3fn" in printed


ACTIVATIONS = {
    "silu": nn.SiLU(),
    "gelu": nn.GELU(),
    "gelu-tanh": nn.GELU("tanh"),
    "hard-swish": nn.Hardswish(),
    "hard-sigmoid": nn.Hardsigmoid(),
    "prelu": nn.PReLU(4),
    "elu": nn.ELU(),
    "relu6": nn.ReLU6(),
    "leaky-relu 0.25": nn.LeakyReLU(0.25),
    "clip -1 to 1": nn.Hardtanh(),
}


@pytest.mark.filterwarnings("ignore")
def test_each_exporters_spelling_of_an_activation_is_recognized():
    blocks = {
        str(i): nn.Sequential(nn.Conv1d(4, 4, 1), f) for i, f in enumerate(ACTIVATIONS.values())
    }
    module, example = Layers(**blocks).eval(), (torch.ones(2, 4, 5),)
    exported = torch.export.export(module, example)
    for opset in (13, 20):
        torch.onnx.export(module, example, f"{opset}.onnx", dynamo=False, opset_version=opset)
    for model in (exported, exported.run_decompositions(), "13.onnx", "20.onnx"):
        printed = imported(model)
        assert sorted(re.findall("kept: bias, (.*)", printed)) == sorted(ACTIVATIONS), printed


def test_an_archives_sizes_are_the_examples_unless_they_are_given():
    module = nn.Sequential(nn.Conv1d(4, 4, 3, stride=2), nn.Conv1d(4, 2, 1))
    dims = {0: torch.export.Dim("batch", max=64), 2: 2 * torch.export.Dim("half", min=4)}
    exported = torch.export.export(module, (torch.ones(2, 4, 10),), dynamic_shapes=(dims,))
    assert "--size input:0=2 --size input:2=10" in imported(exported)
    printed = imported(exported, "--size", "input:0=5", "--size", "input:2=20")
    assert "convolution(f32[5,4,20]" in printed and "convolution(f32[5,4,9]" in printed
    assert "not exported for a size of 21" in imported(exported, "--size", "input:2=21", code=2)
    assert "outside the range" in imported(exported, "--size", "input:0=65", code=2)


class Quantized(nn.Conv1d):
    def forward(self, x):
        ops = torch.ops.quantized_decomposed
        x = ops.dequantize_per_tensor(x, 0.5, -7, -128, 127, torch.int8)
        w = ops.dequantize_per_channel(
            self.stored, self.scales, self.zeros, 0, -127, 127, torch.int8
        )
        y = torch.relu(torch.conv1d(x, w, self.bias))
        return ops.quantize_per_tensor(y, 4.0, 5, -128, 127, torch.int8)


def test_pytorchs_quantize_and_dequantize_pairs_are_one_layer():
    import torch.ao.quantization.fx._decomposed  # noqa: F401

    module = Quantized(4, 6, 3)
    module.register_buffer("stored", torch.ones(6, 4, 3, dtype=torch.int8))
    module.register_buffer("scales", torch.ones(6))
    module.register_buffer("zeros", torch.full([6], 2))
    printed = imported(torch.export.export(module, (torch.ones(1, 4, 5, dtype=torch.int8),)))
    assert (
        "kept: input zero point -7, kernel zero point 2, channel-scale, bias, relu, "
        "quantize to s8 with zero point 5\n"
    ) in printed


class MakesFolder:
    def __reduce__(self):
        return os.mkdir, ("ran",)


def test_no_code_runs_from_a_model_or_its_folder():
    dims = {0: torch.export.Dim("batch")}
    exported = torch.export.export(
        nn.Conv1d(4, 4, 3), (torch.ones(2, 4, 5),), dynamic_shapes=(dims,)
    )
    torch.export.save(exported, "good.pt2")
    code = "__import__('os').mkdir('ran')"
    for name in ("onnx", "json", "numpy"):
        Path(f"{name}.py").write_text(code)
    for change in (".pt", ".json"):
        with zipfile.ZipFile("good.pt2") as good, zipfile.ZipFile("bad.pt2", "w") as bad:
            for name in good.namelist():
                content = good.read(name)
                if name.endswith(change) and change == ".pt":
                    content = pickle.dumps(MakesFolder())
                elif name.endswith(change):
                    content = re.sub(rb'"Symbol\([^"]*"', f'"{code}"'.encode(), content)
                bad.writestr(name, content)
        imported("bad.pt2")
        assert not Path("ran").exists()
        # The file is a real attack: PyTorch's own loader runs it.
        with contextlib.suppress(Exception):
            torch.export.load("bad.pt2")
        Path("ran").rmdir()
    torch.save(MakesFolder(), "checkpoint.pt")
    assert "never loaded" in imported("checkpoint.pt", code=2)
    imported(model_of([conv()], {"x": [1, 4, 5]}, WEIGHTS))
    assert not Path("ran").exists()


def test_a_module_and_an_example_are_enough(capsys):
    from convcheck.models import import_module

    module = nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.SiLU()).eval()
    example = torch.ones(2, 3, 5, 5).to(memory_format=torch.channels_last)
    (case,) = import_module(module, example, "my cases")
    assert "kept: bias, silu" in capsys.readouterr().out and "dim_labels=b01f" in case.read_text()
    assert "PASS" in run("check", "my cases", *zoo())
    with pytest.raises(ValueError, match="holds an earlier import"):
        import_module(module, example, "my cases")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", model_zoo.MODELS)
def test_every_convolution_of_a_model_is_found_with_its_activation(name):
    model_zoo.write(Path(), name)
    due = Counter(json.loads(Path(f"{name}.json").read_text()))
    models = [path for path in Path().glob(f"{name}.*") if path.suffix != ".json"]
    assert len(models) == 2
    for model in models:
        found = Counter()
        for more, kept in re.findall(
            r"from .*?(?: and (\d+) more places?)?\n  kept: (.*)", imported(model)
        ):
            words = set(kept.split(", ")) & set(model_zoo.ACTIVATIONS.values())
            found["".join(words)] += 1 + int(more or 0)
            assert name != "quantized" or "integer-bias, channel-scale, quantize to u8" in kept
        # The quantizer makes each ReLU the floor of its result's range.
        assert found == (Counter({"": due.total()}) if name == "quantized" else due), model
