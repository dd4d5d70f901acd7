"""convcheck check, on inputs that need no Python library."""

import re
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from conftest import BUILD, DATA, run, summary, worker, zoo
from test_worker_helper import example

MODEL = """--dir=FWD_B --attr-post-ops=relu
mb1ic3oc4ih8kh3sh2ph1n"stem"
g2mb1ic4oc4ih4kh3ph1n"block<1>.grouped"
g2mb1ic4oc4ih4kh3ph1n"block2.grouped"
--attr-post-ops= mb1ic4oc2ih4kh1n"head"
"""
NAMES = ["stem", "block<1>.grouped", "block2.grouped", "head"]


def check(*flags, text=MODEL, **options):
    Path("model.txt").write_text(text)
    printed = run("check", "model.txt", *flags, **options)
    rows = re.findall(r"^  (\S.*?)  +b?[fsu]\d.*?  +(\w+) +(\d+)  (.*)", printed, re.M)
    return printed, rows


def junit():
    tests = ElementTree.parse("out/junit.xml").iter("testcase")
    return {test.get("name"): test[0].tag for test in tests}


def test_each_layer_has_a_row_and_a_test():
    printed, rows = check(*zoo(), "--out", "out")
    assert [(name, verdict) for name, verdict, *_ in rows] == [(name, "pass") for name in NAMES]
    assert all(int(variants) > 0 for _, _, variants, _ in rows)
    assert "f32 1x3x8x8 -> 4, 3x3, stride 2: bias, relu" in printed
    assert junit() == dict.fromkeys(NAMES, "system-out") and summary()["cases"] == 3


def test_a_failure_names_its_layers_and_replays():
    fault = zoo("every-group-reads-first")
    printed, rows = check(*fault, "--out", "out", code=1)
    assert [verdict for _, verdict, *_ in rows] == ["pass", "FAIL", "FAIL", "pass"]
    assert "fails on 2 layers: block<1>.grouped, block2.grouped" in printed
    assert list(junit().values()) == ["system-out", "failure", "failure", "system-out"]
    run("replay", "out/findings", *fault, code=1)
    Path("known").write_text("[waiver]\nreason = known\nbackend = *\n")
    _, rows = check(*fault, "--waivers", "known", "--out", "out", "--overwrite")
    assert [verdict for _, verdict, *_ in rows] == ["pass", "waived", "waived", "pass"]
    assert junit()["block2.grouped"] == "skipped"


def test_a_printed_waiver_covers_its_layer_on_all_data_and_no_other_layer():
    fault = zoo("every-group-reads-first")
    printed, _ = check(*fault, code=1)
    Path("known").write_text("".join(re.findall(r" *\[waiver\]\n(?:.+\n)+", printed)))
    _, rows = check(*fault, "--waivers", "known")
    assert [verdict for _, verdict, *_ in rows] == ["pass", "waived", "waived", "pass"]
    check(*fault, "--waivers", "known", text=MODEL.replace("g2", "g4"), code=1)


def test_gradients_run_as_calls_or_else_as_instructions():
    deconvolution = '--deconv g2mb2ic4oc6ih3kh3sh2ph1n"up"\n'
    for backend in (zoo(), worker("good")):
        _, rows = check(*backend, "--gradients", text=MODEL + deconvolution)
        suffixes = ["", " (input gradient)", " (kernel gradient)"]
        assert [row[:2] for row in rows] == [
            (n + s, "pass") for n in [*NAMES, "up"] for s in suffixes
        ]


def test_a_layer_that_was_not_read_or_not_checked_is_no_pass():
    printed, rows = check(*zoo(), "--out", "out", text=MODEL + "--flip=1 ic1oc1iw2kw1", code=2)
    assert len(rows) == 4 and "INCOMPLETE" in printed and junit()["problem 1"] == "error"
    huge = 'mb99999999ic64oc64ih99kh3n"huge"'
    _, rows = check(*zoo(), "--out", "out", "--overwrite", text=MODEL + huge, code=77)
    assert rows[-1][:3] == ("huge", "unchecked", "0") and junit()["huge"] == "error"
    assert "convcheck reads ONNX" in check(*zoo(), text="nothing", code=2)[0]


def test_a_dumps_layers_have_the_frameworks_names():
    printed = run("check", DATA / "dumps/residual_block.before_optimizations.txt", *zoo())
    assert len(re.findall(r"^  \S*conv_general_dilated( #2)?  .* pass ", printed, re.M)) == 2


# Plain f32 convolutions only. With "stale", a plan keeps its first input if the kernel is constant.
WORKER = """
import sys
from convcheck import worker
import numpy as np

plans = {}

def compute(conv):
    x = conv.x
    if conv.constant_kernel and sys.argv[1] == "stale":
        x = plans.setdefault(x.shape, x)
    return np.einsum("nhwc,kc->nhwk", x, conv.w[:, 0, 0], dtype="f8").astype("f4")

worker.serve(
    compute, name="plain", types=["f32"], layouts=["channels-last"], features=["constant-kernel"]
)
"""
POINTWISE = "--dir=FWD_I --stag=axb --wtag=axb --dtag=axb {} mb1ic4oc2ih4kh1n{}\n"


def plain_worker(monkeypatch, mode="good"):
    Path("plain.py").write_text(WORKER)
    monkeypatch.setenv("PYTHONPATH", str(BUILD / "python"))
    return ["--backend", f"exec:{sys.executable} -B plain.py {mode}", "--out", "out", "--overwrite"]


def test_only_a_layer_that_ran_natively_is_a_pass(monkeypatch):
    backend = plain_worker(monkeypatch)
    text = POINTWISE.format("", "bare") + POINTWISE.format("--attr-post-ops=relu", "fused")
    printed, rows = check(*backend, text=text)
    assert rows == [
        ("bare", "pass", "1", "natively"),
        ("fused", "assisted", "1", "convcheck ran elementwise instructions"),
    ]
    assert "2 layers: 1 pass, 1 assisted" in printed
    assert junit() == {"bare": "system-out", "fused": "skipped"}
    _, rows = check(*backend, text=text + POINTWISE.format("--dt=f16:f16:f32", "narrow"), code=77)
    assert rows[2][:3] == ("narrow", "unchecked", "0") and "lacks it in these types" in rows[2][3]


def test_a_layer_also_runs_with_constant_weights_on_a_plan_that_has_run(monkeypatch):
    backend = plain_worker(monkeypatch, "stale")
    _, rows = check(*backend, text=POINTWISE.format("", "bare"), code=1)
    assert rows[0][:2] == ("bare", "FAIL")


def test_it_names_what_was_cut_from_a_layer_also_after_an_import():
    text = "--attr-post-ops=relu+mish mb1ic2oc2ih4kh1nfirst\nmb1ic3oc2ih4kh1nsecond\n"
    printed, _ = check(*zoo(), "--out", "out", text=text)
    assert "cut: mish (first and 1 more layer)" in printed
    assert Path("out/junit.xml").read_text().count("cut: mish") == 2
    run("import", "model.txt", "--out", "cases")
    assert re.search(r"cut: mish \((first|second) and 1 more", run("check", "cases", *zoo()))


def test_a_layers_name_stays_text():
    names = ["<b>&amp;]]>", "\x07\x9b2J", "::error::x", "##[error]x", "a", "a#2", "a"]
    text = "".join(f"g2mb1ic4oc{2 * n}ih4kh1n{name}\n" for n, name in enumerate(names, 1))
    printed, _ = check(*zoo("every-group-reads-first"), "--out", "out", text=text, code=1)
    assert not re.search(r"[\x07\x9b]|^\s*::|##\[", printed, re.M)
    assert len(junit()) == len(names) and names[0] in junit()
    assert "<b>&" not in Path("out/report.html").read_text()
    run("replay", "out/findings", *zoo("every-group-reads-first"), code=1)


def test_a_layer_with_a_waived_failure_still_runs_with_packed_weights():
    Path("known").write_text("[waiver]\nreason = known\nwhen = nan\n")
    layer = 'mb1ic4oc12iw8kw3n"wide"\n'
    _, rows = check(*zoo("wrong-on-nan"), "--waivers", "known", text=layer)
    assert rows[0][1] == "waived"
    check(*zoo("wrong-on-nan,packing-drops-last-filters"), "--waivers", "known", text=layer, code=1)


def test_a_waiver_on_the_case_keeps_each_failure_for_a_narrower_one():
    Path("wide").write_text("[waiver]\nreason = known\ncase = groups>1\n")
    Path("narrow").write_text("[waiver]\nreason = known\nwhen = feature_groups !nan\n")
    check(
        *zoo("every-group-reads-first,wrong-on-nan"),
        "--waivers",
        "wide",
        "--out",
        "out",
        text='g2mb1ic4oc4iw8kw3n"grouped"\n',
    )
    run("report", "out", "--waivers", "narrow", "--out", "again", code=1)


@pytest.mark.parametrize("fault", ["wrong-on-inf", "wrong-on-nan"])
def test_a_layer_of_any_size_meets_nan_and_infinity(fault):
    sizes = [(3, 6), (64, 7), (8, 56), (12, 56), (32, 28), (16, 80)]
    text = "".join(f'mb1ic{c}oc2ih{h}kh3ph1n"{c}x{h}"\n' for c, h in sizes)
    _, rows = check(*zoo(fault), text=text, code=1)
    assert [verdict for _, verdict, *_ in rows] == ["FAIL"] * len(sizes)


def test_a_waived_error_on_some_data_leaves_the_other_values_checked():
    Path("nan.waivers").write_text("[waiver]\nwhen = nan\nreason = Known.\n")
    for condition, code in [("np.isnan(conv.x).any()", 0), ("True", 1)]:
        fault = f"    if {condition}:\n        raise ValueError\n    x = np.pad"
        flags = [*example(("    x = np.pad", fault)), "--waivers", "nan.waivers"]
        _, rows = check(*flags, text="--dir=FWD_I mb1ic4oc2ih4kh1\n", code=code)
        assert [verdict for _, verdict, *_ in rows] == ["FAIL" if code else "waived"]


def test_a_waived_failure_in_wider_types_leaves_the_layer_unchecked():
    Path("known").write_text("[waiver]\nreason = known\nwhen = nan\n")
    flags = [*zoo("wrong-on-nan"), "--option", "takes=f32"]
    layer = '--cfg=f16 mb1ic4oc12ih8kh3n"half"\n'
    check(*flags, text=layer, code=1)
    _, rows = check(*flags, "--waivers", "known", text=layer, code=77)
    assert rows[0][1] == "unchecked"


def test_a_large_int8_layer_meets_the_whole_range():
    layer = '--cfg=u8s8s8 --attr-oscale=common:0.25 mb1ic8oc8ih28kh3ph1n"int8"\n'
    check(*zoo("undeclared-saturating-pairs"), text=layer, code=1)


@pytest.mark.parametrize("operand", ["x", "w"])
@pytest.mark.parametrize(
    "misread", ["nan=0, posinf=np.inf, neginf=-np.inf", "nan=np.nan, posinf=np.nan, neginf=-np.inf"]
)
def test_no_stride_skips_nan_or_infinity_and_neither_hides_the_other(operand, misread):
    layers = ["ic256oc64ih14kh1sh2", "ic480oc120ih1kh1", "ic512oc1ih7kh7", "ic4oc2ih96kh1sh32"]
    text = "--dir=FWD_I\n" + "".join(f'mb1{layer}n"{layer}"\n' for layer in layers)
    check(*example(), text=text)
    fault = f"    conv.operands['{operand}'] = np.nan_to_num(conv.{operand}, {misread})\n"
    _, rows = check(*example(("    x = np.pad", f"{fault}    x = np.pad")), text=text, code=1)
    assert [verdict for _, verdict, *_ in rows] == ["FAIL"] * len(layers)


@pytest.mark.parametrize("operand", ["x", "w"])
def test_an_int8_layer_meets_zeros(operand):
    layer = '--dir=FWD_I --cfg=s8s8s8 --attr-oscale=common:0.25 mb1ic16oc16ih28kh3ph1n"int8"\n'
    check(*example(), text=layer)
    fault = f"    conv.{operand}[conv.{operand} == 0] = -128\n"
    check(*example(("    x = np.pad", f"{fault}    x = np.pad")), text=layer, code=1)


@pytest.mark.parametrize("operand", ["x", "w", "bias"])
def test_no_nan_hides_the_zeros_of_a_layer_with_one_position(operand):
    layers = [f"mb1ic{n}oc32ih1kh1" for n in (256, 480, 672, 960)] + ["mb1ic64oc1ih1kh1"]
    text = "\n".join(["--dir=FWD_B --attr-post-ops=relu", *layers])
    a = f"conv.operands['{operand}']"
    fault = f"    {a}[{a} == 0] = 1\n    x = np.pad"
    _, rows = check(*example(("    x = np.pad", fault)), text=text, code=1)
    assert [verdict for _, verdict, *_ in rows] == ["FAIL"] * len(layers)


@pytest.mark.parametrize("fault", ["fp8-subnormals-read-as-zero", "e5m2-infinity-read-as-largest"])
def test_an_fp8_layer_of_any_size_meets_subnormals_and_infinity(fault):
    text = "--dt=f8_e5m2\n" + "".join(f'mb1ic8oc8ih{h}kh3ph1n"{h}"\n' for h in (20, 24))
    _, rows = check(*zoo(fault), text=text, code=1)
    assert [verdict for _, verdict, *_ in rows] == ["FAIL"] * 2


@pytest.mark.parametrize(
    "layer",
    ["ic64oc8ih1kh3ph1", "g96ic96oc96ih2kh7ph3", "mb1ic1024oc1ih1kh7ph3", "ic64oc1ih1kh3ph1"],
)
@pytest.mark.parametrize("misread", ["np.isnan(conv.w), 0", "conv.w == np.inf, np.nan"])
def test_special_weights_are_put_where_they_meet_the_input(layer, misread):
    Path("model.txt").write_text(f"--dir=FWD_I {layer}\n")
    fault = f"    conv.operands['w'] = np.where({misread}, conv.w)\n    x = np.pad"
    run("check", "model.txt", *example(("    x = np.pad", fault)), code=1)


@pytest.mark.parametrize(
    ("layer", "operand", "value", "misread"),
    [
        ("--attr-post-ops=relu g32mb1ic32oc32ih7kh7", "w", "-np.inf", "0"),
        ("--attr-post-ops=relu mb1ic32oc8ih1kh1", "w", "np.inf", "0"),
        ("--attr-post-ops=relu mb1ic32oc8ih1kh1", "x", "-np.inf", "0"),
        ("--attr-post-ops=relu mb1ic512oc32ih1kh1", "bias", "-np.inf", "0"),
        ("mb1ic512oc1ih4kh4", "w", "np.inf", "np.finfo('f').max"),
    ],
)
def test_neither_a_relu_nor_an_overflow_hides_a_misread_infinity(layer, operand, value, misread):
    Path("model.txt").write_text(f"--dir=FWD_B {layer}\n")
    run("check", "model.txt", *example())
    a = f"conv.operands['{operand}']"
    fault = f"    {a} = np.where({a} == {value}, {misread}, {a})\n    x = np.pad"
    run("check", "model.txt", *example(("    x = np.pad", fault)), code=1)


@pytest.mark.parametrize(
    ("post_op", "result", "operand", "misread"),
    [
        ("prelu:per_oc", "np.where(y > 0, y, y * conv.operands['post_op0'])", "post_op0", "nan=0"),
        ("clip:1:80", "y.clip(1, 80)", "w", "neginf=0"),
    ],
)
@pytest.mark.parametrize("layer", ["mb1ic32oc8ih6kh3", "mb1ic64oc2ih1kh1", "mb1ic64oc8ih1kh1"])
def test_neither_a_prelu_nor_a_clip_hides_a_special_value(layer, post_op, result, operand, misread):
    Path("model.txt").write_text(f"--dir=FWD_B --attr-post-ops={post_op} {layer}\n")
    edits = [
        ('["relu"]', '["prelu", "clip"]'),
        ("    return y", f"    y = {result} if conv.description['post_ops'] else y\n    return y"),
    ]
    run("check", "model.txt", *example(*edits))
    a = f"conv.operands['{operand}']"
    kept = f"dict(nan=np.nan, posinf=np.inf, neginf=-np.inf) | dict({misread})"
    fault = f"    {a} = np.nan_to_num({a}, **{kept})\n    x = np.pad"
    printed = run("check", "model.txt", *example(*edits, ("    x = np.pad", fault)), code=1)
    assert "wrong result" in printed


@pytest.mark.parametrize("operand", ["y", "w"])
def test_special_values_reach_a_gradients_result(operand):
    Path("model.txt").write_text("--dir=BWD_D mb1ic1oc256ih1kh7ph3\n")
    for misread, code in [("False", 0), (f"conv.{operand} == -np.inf", 1)]:
        gradient = f"""    conv.operands["{operand}"] = np.where({misread}, np.inf, conv.{operand})
    return (conv.y[0, 0, 0] * conv.w[:, 3, 3, 0]).sum().reshape(conv.result_shape)
    x = np.pad"""
        backend = example(("    x = np.pad", gradient), ('"forward"', '"backward-input"'))
        run("check", "model.txt", *backend, code=code)


def test_a_layer_with_a_huge_result_stops_no_other():
    for name, size in [("huge", 200002), ("small", 4)]:
        pad = "x".join([f"{size // 2 - 1}_{size // 2 - 1}"] * 2)
        Path(f"{name}.hlo").write_text(f"""ENTRY e {{
  x = f32[1,1,2,2] parameter(0)
  w = f32[1,1,1,1] parameter(1)
  ROOT y = f32[1,1,{size},{size}] convolution(x, w), window={{size=1x1 pad={pad}}},
    dim_labels=bf01_oi01->bf01
}}""")
    text = run("check", "huge.hlo", "small.hlo", "--backend", "naive", "--out", "out", code=77)
    assert "too large for --memory-limit" in text
    assert summary()["backends"][0]["checked"] == 1
