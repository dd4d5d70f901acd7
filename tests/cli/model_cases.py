"""Tests of the model readers, for a Python that has torch and onnx: test_large_models.py runs them."""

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
import onnx
import pytest
import torch
from conftest import run, zoo
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from torch import nn

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
node = helper.make_node


def model_of(nodes, inputs, constants, opset=21, **more):
    """`inputs` are arrays, or the shapes of floats. The last node gives the output."""
    values = [
        helper.make_tensor_value_info(name, TensorProto.FLOAT, given)
        if isinstance(given, list)
        else helper.make_tensor_value_info(
            name, helper.np_dtype_to_tensor_dtype(given.dtype), given.shape
        )
        for name, given in inputs.items()
    ]
    output = helper.make_empty_tensor_value_info(nodes[-1].output[0])
    tensors = [
        numpy_helper.from_array(np.asarray(array), name) for name, array in constants.items()
    ]
    graph = helper.make_graph(nodes, "graph", values, [output], tensors)
    imports = [helper.make_opsetid("", opset), helper.make_opsetid("own", 1)]
    return helper.make_model(graph, opset_imports=imports, ir_version=10, **more)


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


def test_onnx_windows_give_what_onnx_runtime_computes():
    import onnxruntime

    draw, nodes, inputs, constants = random.Random(1), [], {}, {}
    for index in range(60):
        rank, groups, transposed = draw.choice([1, 2]), draw.choice([1, 2]), index % 2 == 1
        mode = draw.choice(["NOTSET", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"])

        def each(*choices, rank=rank):
            return [draw.choice(choices) for _ in range(rank)]

        given = {"group": groups, "strides": each(1, 2, 3), "auto_pad": mode}
        sizes, kernel = each(7, 8, 9), each(3, 4)
        if mode == "NOTSET":
            given |= {"pads": each(0, 1, 2) + each(0, 1), "dilations": each(1, 2)}
        if transposed and mode == "NOTSET" and index % 4 == 1:
            given["output_padding"] = [stride - 1 for stride in given["strides"]]
        elif transposed and mode == "NOTSET":
            del given["pads"]
            given["output_shape"] = [
                n * s - 1 for n, s in zip(sizes, given["strides"], strict=True)
            ]
        inputs[f"x{index}"] = small(draw, [2, 4, *sizes])
        constants[f"w{index}"] = small(
            draw, [4, 6 // groups, *kernel] if transposed else [6, 4 // groups, *kernel]
        )
        constants[f"b{index}"] = small(draw, [6])
        operands = [f"{letter}{index}" for letter in "xwb"]
        nodes.append(
            node("ConvTranspose" if transposed else "Conv", operands, [f"y{index}"], **given)
        )
    model = model_of(nodes, inputs, constants)
    model.graph.output.extend(helper.make_empty_tensor_value_info(n.output[0]) for n in nodes[:-1])
    layers = kept_by_layer(imported(model))
    session = onnxruntime.InferenceSession(model.SerializeToString())
    for conv, due in zip(nodes, session.run([n.output[0] for n in nodes], inputs), strict=True):
        x, w, b = ((inputs | constants)[name] for name in conv.input)
        if conv.op_type == "ConvTranspose":
            w = regrouped(w, helper.get_node_attr_value(conv, "group"))
        got = evaluate(layers[conv.output[0]][0], input=x, kernel=w, bias=b)
        assert np.array_equal(got, due), conv


def test_onnx_quantized_layers_give_what_its_reference_computes():
    draw = random.Random(2)
    x = small(draw, [1, 4, 5, 5], np.uint8, 0, 256)
    constants = {
        "w": small(draw, [6, 4, 3, 3], np.int8, -128, 128),
        "b": small(draw, [6], np.int32, -999, 999),
        "sx": np.float32(1 / 4), "zx": np.uint8(120),
        "sw": np.float32(1 / 64), "zw": np.int8(-3),
        "sb": np.float32(1 / 256),
        "sy": np.float32(4), "zy": np.uint8(100),
    }  # fmt: skip
    pads = {"pads": [1, 1, 1, 1]}
    pairs = [
        node("DequantizeLinear", ["x", "sx", "zx"], ["fx"]),
        node("DequantizeLinear", ["w", "sw", "zw"], ["fw"]),
        node("DequantizeLinear", ["b", "sb"], ["fb"]),
        node("Conv", ["fx", "fw", "fb"], ["fy"], **pads),
        node("QuantizeLinear", ["fy", "sy", "zy"], ["y"]),
    ]
    operands = ["x", "sx", "zx", "w", "sw", "zw", "sy", "zy", "b"]
    cases = []
    for nodes in (
        pairs,
        [node("QLinearConv", operands, ["y"], **pads)],
        [node("ConvInteger", ["x", "w", "zx", "zw"], ["y"], **pads)],
    ):
        model = model_of(nodes, {"x": x}, constants)
        ((case, _),) = kept_by_layer(imported(model)).values()
        got = evaluate(case, input=x, kernel=constants["w"], integer_bias=constants["b"])
        (due,) = ReferenceEvaluator(model).run(None, {"x": x})
        assert np.array_equal(got, due) and len(np.unique(due)) > 20
        cases.append(case)
    assert cases[0] == cases[1]


WEIGHTS = {"w": np.ones([4, 4, 3], np.float32)}


def conv(source="x", result="y", **attributes):
    return node("Conv", [source, "w"], [result], name=result, pads=[1, 1], **attributes)


def test_onnx_sizes_subgraphs_functions_and_external_data():
    def body(nodes, *inputs, outputs):
        values = [[helper.make_empty_tensor_value_info(n) for n in x] for x in (inputs, outputs)]
        return helper.make_graph(nodes, "body", *values)

    branches = {
        "then_branch": body([conv("x", "then"), node("Relu", ["then"], ["a"])], outputs=["a"]),
        "else_branch": body([conv("x", "else")], outputs=["else"]),
    }
    step = body([conv("carried", "looped")], "round", "go", "carried", outputs=["go", "looped"])
    function = helper.make_function(
        "own", "Block", ["x", "w"], ["t"], [conv("x", "inner"), node("Tanh", ["inner"], ["t"])],
        [helper.make_opsetid("", 21)],
    )  # fmt: skip
    nodes = [
        node("If", ["yes"], ["chosen"], **branches),
        node("Loop", ["two", "yes", "chosen"], ["after"], body=step),
        node("Block", ["after", "w"], ["block"], domain="own"),
        node("Shape", ["block"], ["shape"]),
        node("Mul", ["shape", "factors"], ["doubled"]),
        node("Resize", ["block", "", "", "doubled"], ["resized"]),
        conv("resized", "last"),
        node("Clip", ["last", "low", "high"], ["clipped"]),
    ]
    constants = {
        "yes": True,
        "two": 2,
        "factors": [1, 1, 2],
        "low": np.float32(0),
        "high": np.float32(6),
    }
    model = model_of(nodes, {"x": ["batch", 4, None]}, WEIGHTS | constants, functions=[function])
    Path("sub").mkdir()
    onnx.save(model, "sub/m.onnx", save_as_external_data=True, size_threshold=0, location="data")
    assert "add --size batch=N --size x:2=N (5 of" in imported("sub/m.onnx", code=2)
    printed = imported("sub/m.onnx", "--size", "batch=3", "--size", "x:2=7")
    assert "from 5 places" in printed and "convolution(f32[3,4,14]" in printed
    assert set(re.findall("kept: (.*)", printed)) == {
        "relu",
        "tanh",
        "relu6",
        "the convolution alone",
    }
    onnx.save(
        model_of([conv()], {"x": [1, 4, 5]}, WEIGHTS),
        "sub/n.onnx",
        save_as_external_data=True,
        size_threshold=0,
        location="gone",
    )
    Path("sub/gone").unlink()
    assert "from 1 place" in imported("sub/n.onnx")


@pytest.mark.parametrize(
    "nodes, cause",
    [
        ([conv(flip=1)], "y: the attribute 'flip' is unknown"),
        ([conv(group=3)], "y: the input has 4 features"),
        ([node("FusedConv", ["x", "w"], ["y"], domain="own")], "own's FusedConv is not supported"),
        ([node("Mine", ["x"], ["z"], domain="own"), conv("z")], "the shape of 'z' is not recorded"),
    ],
)
def test_an_onnx_layer_that_cannot_be_taken_is_named(nodes, cause):
    printed = imported(model_of([*nodes, conv("x", "good")], {"x": [1, 4, 5]}, WEIGHTS), code=2)
    assert cause in printed and "from 1 place" in printed


def test_a_size_that_depends_on_data_may_be_given():
    nodes = [node("Mine", ["x"], ["z"], domain="own"), conv("z"), conv("y", "next")]
    model = model_of(nodes, {"x": [1, 4, 5]}, WEIGHTS)
    assert "add --size z:0=N --size z:2=N" in imported(model, code=2)
    assert "from 2 places" in imported(model, "--size", "z:0=2", "--size", "z:2=9")


def test_a_damaged_model_is_named():
    whole = model_of([conv()], {"x": [1, 4, 5]}, WEIGHTS).SerializeToString()
    for name, content in (
        ("cut.onnx", whole[:100]),
        ("cut.pt2", b"PK\x03\x04"),
        ("lfs.onnx", b"version"),
    ):
        Path(name).write_bytes(content)
        printed = imported(name, code=2)
        assert f"{name}: the model is damaged" in printed and "Traceback" not in printed


class Layers(nn.Module):
    def __init__(self, **layers):
        super().__init__()
        self.layers = nn.ModuleDict(layers)

    def forward(self, x):
        return [layer(x) for layer in self.layers.values()]


def test_pytorchs_windows_give_what_it_computes():
    layers = {
        "same": nn.Conv2d(4, 6, (2, 3), padding="same", dilation=(1, 2)),
        "valid": nn.Conv2d(4, 6, 3, padding="valid", stride=(2, 1), groups=2),
        "up": nn.ConvTranspose2d(4, 6, 3, (2, 3), (1, 0), (1, 2), groups=2, dilation=(2, 1)),
    }
    draw = random.Random(3)
    x = torch.tensor(small(draw, [2, 4, 6, 7]))
    for parameter in Layers(**layers).parameters():
        parameter.data = torch.tensor(small(draw, parameter.shape))
    cases = kept_by_layer(imported(torch.export.export(Layers(**layers), (x,))))
    for name, layer in layers.items():
        w, b = (parameter.detach().numpy() for parameter in layer.parameters())
        w = regrouped(w, 2) if name == "up" else w
        got = evaluate(cases[f"layers.{name}"][0], input=x.numpy(), kernel=w, bias=b)
        assert np.array_equal(got, layer(x).detach().numpy()), name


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
