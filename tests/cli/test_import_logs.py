"""convcheck import on libraries' logs and commands, as bug reports have them."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from conftest import DATA, PROGRAM, SOURCE, run

REPORTS = DATA / "reports"
KEPT_INPUTS = SOURCE / "tests/fuzzers/inputs"
EXPECTED = [json.loads(line) for line in (REPORTS / "expected.jsonl").read_text().splitlines()]
REFUSED = {
    "linalg.mlir": "linalg.generic is not supported.*convcheck reads ONNX",
    "stablehlo-cudnn-call.mlir": r"dim_labels of the cuDNN call __cudnn\$convForward were lost",
    "dynamic-call.hlo": "dynamic sizes",
}
# The samples' words for what surrounds a convolution, in ours.
WORDS = {
    "scale per feature": ["channel-scale"],
    "side input": ["side-input"],
    "divide by 2": ["scale 0.5"],
    "output zero point 5": [],
    "round and saturate": ["quantize to u8 with zero point 5"],
    "saturate to s8": ["quantize to s8"],
}
FORMS = {
    "clean": lambda text: text,
    "bom-crlf": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "prefixed": lambda text: "".join(
        f"2026-03-04T05:06:{7 + number:02}.5Z [rank{number % 2}]: {line}\n"
        for number, line in enumerate(text.splitlines())
    ),
    "quoted": lambda text: "".join(f"> {line}\n" for line in text.splitlines()),
}


def imported(text, *flags, code=0, name="report.txt"):
    """Returns what it printed."""
    Path(name).write_bytes(text.encode())
    shutil.rmtree("cases", ignore_errors=True)
    return run("import", name, "--out", "cases", *flags, code=code)


def facts_of(entry):
    """One printed case, in the terms of expected.jsonl."""
    path, summary = entry.splitlines()[:2]
    module = Path(path).read_text()
    kept = re.search("kept: (.*)", entry)[1].split(", ")
    operands = re.findall(r"(\w+) = (\w+)\[([\d,]*)\]\S* parameter", module)
    shapes = {
        name: (type, [int(size) for size in dims.split(",")]) for name, type, dims in operands
    }
    type, dims = re.search(r"ROOT \S+ = (\w+)\[([\d,]*)\]", module).groups()
    result = type, [int(size) for size in dims.split(",")]
    labels = re.search(r"dim_labels=(\w+)_(\w+)->(\w+)", summary).groups()
    gradient = "BackwardInput" in module
    x, w = result if gradient else shapes["input"], shapes["kernel"]
    y = shapes["gradient"] if gradient else result
    digits = "012"[: len(labels[0]) - 2]

    def window(key, usual):
        found = re.search(rf"\b{key}=([-\dx_]+)", summary)
        return (
            [[*map(int, p.split("_"))] for p in found[1].split("x")]
            if found
            else [usual] * len(digits)
        )

    facts = {
        "pass": "backward_data" if gradient else "forward",
        "types": [x[0], w[0], y[0]],
        "n": x[1][labels[0].index("b")],
        "c_in": x[1][labels[0].index("f")],
        "c_out": y[1][labels[2].index("f")],
        "groups": int([*re.findall(r"feature_group_count=(\d+)", summary), 1][0]),
        "spatial": [x[1][labels[0].index(digit)] for digit in digits],
        "kernel": [w[1][labels[1].index(digit)] for digit in digits],
        "stride": [stride for (stride,) in window("stride", [1])],
        "pad": window("pad", [0, 0]),
        "dilation": [dilation for (dilation,) in window("rhs_dilate", [1])],
        "layout": labels[0].translate(str.maketrans("bf" + digits, "NC" + "HW"[-len(digits) :])),
        "epilogue": [part for part in kept if not part.endswith(("operands", "alone"))],
    }
    if facts["epilogue"] == ["reversed kernel"]:
        # With a stride of 1 and this padding, only the features trade places.
        facts |= {"pass": "backward_data", "c_in": facts["c_out"], "c_out": facts["c_in"]}
        facts["epilogue"] = []
    return facts


def cases_in(printed):
    return re.findall(r"^cases/conv-.*\n(?:  .*\n)+", printed, re.M)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("sample", EXPECTED, ids=lambda sample: sample["file"])
def test_every_sample_gives_its_answer(sample, form):
    text = FORMS[form]((REPORTS / sample["file"]).read_text())
    if sample["file"] in REFUSED:
        assert re.search(REFUSED[sample["file"]], imported(text, code=2))
        return
    flags, expected = [], []
    for conv in sample["convolutions"]:
        conv = {key: value for key, value in conv.items() if key not in ("note", "not_in_text")}
        conv["epilogue"] = [ours for word in conv["epilogue"] for ours in WORDS.get(word, [word])]
        if conv["c_in"] is None:
            assert "add --size input_features=N," in imported(text, code=2)
            flags, conv["c_in"] = ["--size", "input_features=4"], 4
            conv["epilogue"] = ["bias", "relu"]
        expected.append(conv)
    printed = imported(text, *flags)
    assert sorted(map(facts_of, cases_in(printed)), key=lambda conv: conv["n"]) == expected
    if form == "clean":
        assert "PASS" in run("replay", "cases", "--backend", "naive")


def only_case(text, *flags, **options):
    (case,) = cases_in(imported(text, *flags, **options))
    return case


SIZES = "mb2ic4oc6ih5kh3"


@pytest.mark.parametrize(
    "options, kept, cut",
    [
        ("--attr-post-ops=swish:1+add:f32:per_tensor", "silu, side-input", None),
        ("--attr-post-ops=hardswish:0.166667:0.5+mul:f32:per_dim_01", "hard-swish, multiply", None),
        (
            "--attr-post-ops=clip:-1:2+prelu:per_oc+gelu_tanh",
            "clip -1 to 2, prelu, gelu-tanh",
            None,
        ),
        (
            "--attr-post-ops=linear:2:0+relu:0.25+sum:0.5",
            "scale 2, leaky-relu 0.25, side-input 0.5",
            None,
        ),
        ("--attr-post-ops=relu+mish+tanh", "relu", "mish, tanh"),
        ("--attr-post-ops=swish:1.702", "the convolution alone", "swish"),
        ("--attr-post-ops=hardsigmoid:0.2:0.5", "the convolution alone", "hardsigmoid"),
        ("--attr-post-ops=relu+dw:k3s1p1", "relu", "dw"),
        ("--dt=bf16 --bia-dt=f32", "bias, convert to bf16", None),
        ("--dt=f8_e4m3 --attr-scales=dst:common:4", "scale 0.25, quantize to f8e4m3fn", None),
        (
            "--cfg=s8s8s8 --attr-oscale=per_oc:2 --bia-dt=f32",
            "bias, channel-scale, quantize to s8",
            None,
        ),
        (
            "--stag=aBx8b --attr-fpmath=tf32",
            "the convolution alone",
            "the layout 'aBx8b'; attr-fpmath 'tf32'",
        ),
        ("--dir=BWD_WB", "the convolution alone", "the bias's gradient"),
    ],
)
def test_it_says_what_it_kept_and_what_it_cut(options, kept, cut):
    case = only_case(f"benchdnn --conv --dir=FWD_I {options} {SIZES}\n")
    assert f"  kept: {kept}\n" in case
    assert re.findall("cut: (.*)", case) == ([cut] if cut else [])
    assert not cut or f"// cut: {cut.split(';')[0]}\n" in Path(case.split()[0]).read_text()


def changed(name, old, new):
    text = (REPORTS / name).read_text()
    assert old in text
    return text.replace(old, new)


@pytest.mark.parametrize(
    "text, cause",
    [
        (f"benchdnn --conv --attr-dropout=0.5 {SIZES}", "'attr-dropout' is unknown"),
        (f"benchdnn --conv --flip=1 {SIZES}", "--flip is unknown"),
        (f"benchdnn --conv --dt=f4_e2m1 {SIZES}", "not supported"),
        ("benchdnn --conv mb2ic4oc6ih5kh3xh2", "not understood from 'xh2'"),
        (f"benchdnn --conv {SIZES}sw2", "lacks iw"),
        (f"benchdnn --conv --attr-post-ops relu {SIZES}", "or a descriptor, found 'relu'"),
        ("benchdnn --conv g4ic4oc6ih5kh3", "not multiples of g4"),
        ("benchdnn --conv ic4oc6ih99999999999999kh3", "limit of 2\\^36"),
        ("benchdnn --conv mb9999999999ic99999999oc6ih9999kh3", "2\\^56"),
        ("benchdnn --conv --batch=/etc/hostname", "only within the folder"),
        ("benchdnn --conv --batch=report.txt", "limit of 16 deep"),
        ("benchdnn --conv --batch=absent", "absent is missing"),
        ("--mb=" + "1," * 999 + "1 --dt=" + "f32," * 999 + f"f32 {SIZES}", "limit of 100,000"),
        (changed("onednn-verbose.log", "attr-scratchpad", "attr-new"), "'attr-new' is unknown"),
        ((REPORTS / "onednn-verbose.log").read_text()[:-20], "cut off"),
        (changed("miopen.log", "-t 1", "-t 1 -z same"), "--pad_mode 'same' is not supported"),
        (changed("miopen.log", "-t 1", "--out_cast_type bf8"), "'--out_cast_type' is unknown"),
        (changed("cudnn-api.log", "reorderType", "newField"), "'newField' is unknown"),
        (changed("cudnn-api.log", "[2,12,5,5]", "[2,12,5,4]"), r"gives \[2,12,5,5\], not"),
        ((REPORTS / "cudnn-api.log").read_text()[:900], "cut off"),
        (changed("cudnn-frontend.log", '"dilation"', '"dilations"'), "'dilations' is unknown"),
        ((REPORTS / "cudnn-frontend.log").read_text()[:900], "cut off"),
        (changed("cudnn-frontend.log", '"0::Y"}', "[" * 99), "64 nested"),
        (
            changed("pytorch-params.txt", "deterministic = false", "flip = true"),
            "'flip' is unknown",
        ),
        (json.dumps((REPORTS / "pytorch-params.txt").read_text()), "inside a quoted string"),
        (changed("dgrad-fusion.hlo", "=dgrad", "=other"), "fprop, dgrad or wgrad"),
        ('node { op: "Conv2D" }', "a TensorFlow GraphDef. convcheck reads ONNX"),
        ("\x1c\0\0\0TFL3\0\0", r"a LiteRT \(TensorFlow Lite\) model. convcheck reads ONNX"),
    ],
    ids=lambda value: value[-30:].replace("\0", ""),
)
def test_what_may_change_the_result_is_refused(text, cause):
    assert re.search(rf"^convcheck: report.txt:.*{cause}", imported(text, code=2), re.M)


@pytest.mark.parametrize("form", FORMS)
def test_a_batch_file_has_lists_state_and_includes(form):
    Path("shapes").write_text(f'# Two layers.\n{SIZES}n"first"\nic2oc2iw8kw2sw2 # The last.\n')
    batch = (
        "--reset --dt=f32,f16 --dir=FWD_I\n--attr-post-ops=, \\\n   relu --batch=shapes\n"
        "# --batch=absent\n--reset --pool\nmb1ic2ih4kh2\n--deconv ic2oc4iw3kw2sw2\n"
    )
    printed = imported(FORMS[form](batch))
    assert "imported 9 distinct convolutions" in printed
    assert printed.count("kept: relu") == printed.count("shapes:2 (first)") == 4
    assert "f32[2,4,6] convolution(f32[2,2,3], f32[2,4,2])" in printed


def test_a_command_does_not_inherit_from_the_one_before():
    text = f"0:FAILED __REPRO: --conv --attr-post-ops=relu {SIZES}\nrun: --conv {SIZES}\n"
    assert sorted(re.findall("kept: (.*)", imported(text))) == ["bias", "bias, relu"]


def test_our_own_benchdnn_export_comes_back():
    run("generate", "--seed", 3, "--cases", 40, "--out", "drawn")
    count = 0
    for path in sorted(Path("drawn").glob("*.hlo")):
        export = [PROGRAM, "export", path, "--format", "benchdnn"]
        first = subprocess.run(export, capture_output=True, text=True)
        if first.returncode != 0:
            continue
        export[2] = only_case(first.stdout).split()[0]
        again = subprocess.run(export, capture_output=True, text=True, check=True)
        assert again.stdout.split()[-1] == first.stdout.split()[-1], first.stdout
        for option in ("--dt=", "--attr-zero-points="):
            assert re.findall(rf"{option}\S+", again.stdout) == re.findall(
                rf"{option}\S+", first.stdout
            )
        count += 1
    assert count >= 15


def test_cudnns_two_apis_give_the_same_passes():
    """Both logs were printed by cuDNN 9.19."""
    for folder, kept in (("cudnnlog", "relu"), ("cudnngraph", "relu6")):
        printed = imported((KEPT_INPUTS / folder / "ok-gradients.log").read_text())
        assert sorted(re.findall(r"\$conv(\w+)", printed)) == ["BackwardFilter", "BackwardInput"]
        case = only_case((KEPT_INPUTS / folder / "ok-fused.log").read_text())
        assert re.search(rf"kept: scale 0.5, side-input( 2)?, bias, {kept}\b", case)
        assert "cut:" not in case and "dim_labels=b01f_o01i->b01f" in case


@pytest.mark.parametrize("form", FORMS)
def test_the_frontends_json_may_be_indented_and_have_post_ops(form):
    graph = json.loads((REPORTS / "cudnn-frontend.log").read_text().splitlines()[1])
    tensors = graph["tensors"]
    tensors |= {"7": {**tensors["w"], "dim": [1, 9, 1, 1]}, "y": dict(tensors["0::Y"])}
    tensors["sum"] = tensors["0::Y"] = {**tensors["y"], "is_virtual": True, "data_type": None}
    for mode, inputs, output in (("ADD", ["0::Y", 7], "sum"), ("GELU_FWD", ["sum"], "y")):
        ports = {f"IN_{index}": name for index, name in enumerate(inputs)}
        node = {"tag": "POINTWISE", "mode": mode, "inputs": ports, "outputs": {"OUT_0": output}}
        graph["nodes"].append({**node, "relu_lower_clip": None})
    assert "kept: bias, gelu\n" in only_case(FORMS[form](json.dumps(graph, indent=4)))


def test_a_log_that_lacks_values_says_which_stand_in():
    printed = imported((KEPT_INPUTS / "onednn/ok-versions.log").read_text())
    assert "kept: bias, channel-scale, side-input, relu6, quantize to u8\n" in printed
    assert "input zero point 3" in printed and "attr-zero-points:src0: 3 stands in" in printed


def test_without_its_last_line_pytorchs_text_gives_every_pass():
    printed = imported(changed("pytorch-params.txt", "Forward algorithm: 1\n", ""))
    assert printed.count("does not name the pass") == 3


def test_sizes_that_do_not_follow_are_asked_for():
    line = changed("xla-log-names.log", "size=3x2", "size=3x2 stride=2x1")
    assert "--size input_features=N --size input_size0=13..14," in imported(line, code=2)
    sizes = ["--size", "input_features=2", "--size", "cudnn-conv-bias-activation.2:input_size0=14"]
    assert "custom-call(f32[3,2,14,6], f32[10,2,3,2], f32[10])" in only_case(line, *sizes)
    assert "'bach' open" in imported(line, *sizes, "--size", "bach=1", code=2)
    assert "is not NAME=N" in imported(line, "--size", "batch=-1", code=2)


def test_a_scalars_broadcast_needs_no_dimensions():
    module = (
        "x = f32[1,4,2] parameter(0)\nw = f32[2,2,2] parameter(1)\n"
        "y = f32[1,3,2] convolution(x, w), window={size=2}, dim_labels=b0f_0io->b0f\n"
        "zero = f32[] constant(0)\nzeros = f32[1,3,2] broadcast(zero)\n"
        "ROOT r = f32[1,3,2] maximum(y, zeros)\n"
    )
    assert "kept: relu" in only_case(f"ENTRY main {{\n{module}}}\n")
    assert "PASS" in run("replay", "report.txt", "--backend", "naive")
