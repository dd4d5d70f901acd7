"""Tests of the ONNX reader. test_large_models.py runs them, in a Python that has onnx."""

import contextlib
import os
import random
import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from conftest import run, zoo
from model_support import evaluate, imported, kept_by_layer, regrouped, small
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator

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


def side_by_side(nodes, inputs, constants):
    """Each node gives an output."""
    model = model_of(nodes, inputs, constants)
    model.graph.output.extend(helper.make_empty_tensor_value_info(n.output[0]) for n in nodes[:-1])
    return model


def test_onnx_windows_give_what_onnx_runtime_computes():
    import onnxruntime

    draw, nodes, inputs, constants = random.Random(1), [], {}, {}
    for index in range(120):
        rank, groups, transposed = draw.choice([1, 2]), draw.choice([1, 2]), index % 2 == 1
        mode = draw.choice(["NOTSET", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"])

        def each(*choices, rank=rank):
            return [draw.choice(choices) for _ in range(rank)]

        given = {"group": groups, "strides": each(1, 2, 3), "auto_pad": mode}
        sizes, kernel = each(7, 8, 9), each(1, 2, 3, 4)
        if mode == "NOTSET":
            given |= {"pads": each(0, 1, 2) + each(0, 1), "dilations": each(1, 2)}
        if transposed and draw.random() < 0.5:
            given["output_padding"] = [draw.randrange(stride) for stride in given["strides"]]
        if transposed and mode != "VALID" and draw.random() < 0.4:
            given.pop("pads", None)
            given["output_shape"] = [
                (n - 1) * s + draw.randint(-1, k)
                for n, s, k in zip(sizes, given["strides"], kernel, strict=True)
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
    model = side_by_side(nodes, inputs, constants)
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


def test_the_evaluator_agrees_with_onnxs_reference_on_random_quantized_layers():
    draw, nodes, inputs, constants, operands = random.Random(4), [], {}, {}, []

    def stored(type, shape):
        return small(draw, shape, type, np.iinfo(type).min, np.iinfo(type).max + 1)

    for index in range(300):
        x_type, w_type, y_type = (draw.choice([np.uint8, np.int8]) for _ in range(3))
        rank, groups = draw.choice([1, 2, 2, 3]), draw.choice([1, 1, 2, 3])
        features, outputs = draw.randint(1, 3), groups * draw.randint(1, 3)
        # The reference has values for each channel in two dimensions only.
        scales, zeros = (draw.choice([[], [outputs] * (rank == 2)]) for _ in range(2))

        def each(*choices, rank=rank):
            return [draw.choice(choices) for _ in range(rank)]

        given = {"group": groups, "strides": each(1, 2, 3), "dilations": each(1, 2)}
        if draw.random() < 0.7:
            given["pads"] = each(0, 1, 2) + each(0, 1, 2)
        else:
            given["auto_pad"] = draw.choice(["VALID", "SAME_UPPER", "SAME_LOWER"])
        kernel = [features, *each(1, 2, 3)]
        values = {
            "x": stored(x_type, [draw.randint(1, 2), groups * features, *each(5, 6, 7)]),
            "sx": np.float32(draw.uniform(0.01, 0.1)),
            "zx": stored(x_type, []),
            "w": stored(w_type, [outputs, *kernel]),
            "sw": small(draw, scales, low=500, high=1000) / np.float32(1e5),
            "zw": stored(w_type, zeros),
            "sy": np.float32(draw.uniform(0.05, 0.1) * np.prod(kernel) ** 0.75),
            "zy": stored(y_type, []),
            "b": small(draw, [outputs], np.int32, -9999, 9999),
        }
        names = ["x", "w", "zx", "zw"] if index % 3 == 0 else list(values)[: draw.choice([8, 9])]
        kind = "ConvInteger" if index % 3 == 0 else "QLinearConv"
        nodes.append(node(kind, [f"{name}{index}" for name in names], [f"y{index}"], **given))
        inputs[f"x{index}"] = values["x"]
        constants |= {f"{name}{index}": values[name] for name in names[1:]}
        operands.append(values)
    model = side_by_side(nodes, inputs, constants)
    layers = kept_by_layer(imported(model))
    results = ReferenceEvaluator(model).run([n.output[0] for n in nodes], inputs)
    for conv, v, due in zip(nodes, operands, results, strict=True):
        got = evaluate(
            layers[conv.output[0]][0],
            input=v["x"],
            kernel=v["w"],
            zero_points=v["zw"],
            integer_bias=v["b"],
            scale=v["sx"] * v["sw"] / v["sy"],
        )
        assert got.dtype == due.dtype and np.array_equal(got, due), conv
    narrow = np.concatenate([due.ravel() for due in results if due.dtype != np.int32])
    assert np.isin(narrow, [-128, 0, 127, 255]).mean() < 0.4, "too many saturate"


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


def test_a_function_of_another_opset_hides_no_convolution():
    body = [conv("x", "inner"), node("Sum", ["inner", "x"], ["t"])]
    function = helper.make_function(
        "own", "Block", ["x", "w"], ["t"], body, [helper.make_opsetid("", 19)]
    )
    nodes = [conv("x", "first"), node("Block", ["x", "w"], ["y"], domain="own")]
    printed = imported(model_of(nodes, {"x": [1, 4, 5]}, WEIGHTS, functions=[function]))
    assert "from 2 places" in printed and "kept: side-input" in printed


def test_what_stands_around_an_onnx_layer_is_kept_or_named():
    step = helper.make_graph(
        [conv("carried", "looped"), node("Concat", ["looped", "looped"], ["grown"], axis=2)],
        "body",
        *(
            list(map(helper.make_empty_tensor_value_info, names))
            for names in (["round", "go", "carried"], ["go", "grown"])
        ),
    )
    nodes = [
        node("Pad", ["x", "pads"], ["mirrored"], mode="reflect"),
        conv("mirrored", "padded"),
        node("DequantizeLinear", ["q", "scale"], ["floats"]),
        node("Transpose", ["floats"], ["turned"], perm=[0, 2, 1]),
        conv("turned", "dequantized"),
        conv("x", "shared", strides=[2]),
        node("Relu", ["shared"], ["one"]),
        node("Tanh", ["shared"], ["other"]),
        node("Loop", ["two", "yes", "x"], ["after"], body=step),
    ]
    inputs = {"x": [1, 4, 5], "q": np.ones([1, 9, 4], np.int8)}
    constants = {"pads": [0, 0, 1, 0, 0, 1], "scale": np.float32(2), "yes": True, "two": 2}
    onnx.save(model_of(nodes, inputs, WEIGHTS | constants), "model.onnx")
    printed = run("check", "model.onnx", *zoo())
    for remark in (
        "cut: the Pad of the input (padded)",
        "cut: the input's dequantization from s8 (dequantized)",
        "cut: Relu, Tanh (shared)",
        "note: the sizes are those of the Loop's first round (looped)",
    ):
        assert remark in printed


def test_external_data_is_read_only_within_the_models_folder():
    Path("sub").mkdir()
    for folder in (".", "sub"):
        np.float32(0.375).tofile(f"{folder}/data")
    Path("sub/link").symlink_to("../data")
    os.mkfifo("sub/pipe")
    places = ["data", "../data", str(Path("data").absolute()), "link", "pipe", "absent"]
    constants = {"w": np.ones([4, 4, 3], np.int8), "one": np.float32(1), "zero": np.int8(0)}
    operands = ["x", "one", "zero", "w", "one", "zero"]
    nodes = [
        node("QLinearConv", [*operands, f"scale{i}", "zero"], [f"y{i}"]) for i in range(len(places))
    ]
    model = side_by_side(nodes, {"x": np.ones([1, 4, 5], np.int8)}, constants)
    for index, place in enumerate(places):
        scale = model.graph.initializer.add(name=f"scale{index}", data_type=TensorProto.FLOAT)
        scale.data_location = TensorProto.EXTERNAL
        scale.external_data.add(key="location", value=place)
    Path("sub/m.onnx").write_bytes(model.SerializeToString())
    for folder, path in ((".", "sub/m.onnx"), ("sub", "m.onnx")):
        with contextlib.chdir(folder):
            printed = imported(path)
            kept = [kept for _, (_, kept) in sorted(kept_by_layer(printed).items())]
        assert kept == [f"scale {s}, quantize to s8" for s in ["2.66667"] + ["0.00195312"] * 5]
        assert "the result's scale is not a constant of the file" in printed


def test_a_size_that_depends_on_data_may_be_given():
    nodes = [node("Mine", ["x"], ["z"], domain="own"), conv("z"), conv("y", "next")]
    model = model_of(nodes, {"x": [1, 4, 5]}, WEIGHTS)
    printed = imported(model, code=2)
    assert "'z' is not recorded" in printed and printed.count("--size") == 2
    assert "add --size '*:0=N' --size '*:2=N' (2 of" in printed
    for name in "z*":
        printed = imported(model, "--size", f"{name}:0=2", "--size", f"{name}:2=9")
        assert "convolution(f32[2,4,9]" in printed and "from 2 places" in printed
        assert ("its sizes rest on" in printed) == (name == "*")


def test_a_stand_in_replaces_no_size_of_the_models_input():
    model = model_of([conv()], {"x": [1, 4, "length"]}, WEIGHTS)
    assert "add --size length=N" in imported(model, "--size", "*:2=9", code=2)


QUANTIZE = node("QuantizeLinear", ["z", "s", "zero"], ["q"])


@pytest.mark.parametrize(
    "nodes",
    [
        [
            node("Cast", ["z"], ["q"], to=TensorProto.UINT8),
            node("ConvInteger", ["q", "k"], ["y"]),
        ],
        [
            node("DynamicQuantizeLinear", ["z"], ["q", "scale", "point"]),
            node("ConvInteger", ["q", "k", "point"], ["y"]),
        ],
        [QUANTIZE, node("QLinearConv", ["q", "s", "zero", "k", "s", "none", "s", "zero"], ["y"])],
        [
            QUANTIZE,
            node("DequantizeLinear", ["q", "s", "zero"], ["d"]),
            node("DequantizeLinear", ["k", "s"], ["e"]),
            node("Conv", ["d", "e"], ["y"]),
        ],
    ],
)
def test_a_quantized_layer_after_an_unknown_operator_keeps_its_types(nodes):
    constants = {"k": np.ones((8, 4, 3), np.int8), "s": np.float32(0.5)}
    constants |= {"zero": np.uint8(3), "none": np.int8(0)}
    model = model_of([node("Mine", ["x"], ["z"], domain="own"), *nodes], {"x": [1]}, constants)
    assert "add --size '*:0=N' --size '*:2=N'" in imported(model, code=2)
    imported(model, "--size", "*:0=1", "--size", "*:2=9")
    (case,) = Path().glob("*/*.hlo")
    assert "u8[1,4,9] parameter(0)" in case.read_text()


@pytest.mark.parametrize("opset", [13, 18])
def test_shapes_follow_through_operators_for_which_onnx_infers_none(opset):
    nodes = [
        node("GreaterOrEqual", ["x", "zero"], ["above"]),
        node("LessOrEqual", ["zero", "x"], ["below"]),
        node("And", ["above", "below"], ["inside"]),
        node("Cast", ["inside"], ["mask"], to=TensorProto.FLOAT),
        node("MeanVarianceNormalization", ["mask"], ["z"], axes=[0, 2]),
    ]
    if opset == 18:
        nodes.append(node("GroupNormalization", ["z", "one", "one"], ["u"], num_groups=1))
    constants = WEIGHTS | {"zero": np.float32(0), "one": np.ones(1, np.float32)}
    model = model_of([*nodes, conv(nodes[-1].output[0])], {"x": [3, 4, 5]}, constants, opset)
    assert "convolution(f32[3,4,5]" in imported(model)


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
