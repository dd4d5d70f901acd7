"""convcheck export, but for benchdnn and the C++ programs. JAX comes from $CONVCHECK_PYTHON."""

import ast
import json
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from conftest import DATA, PROGRAM, PYTHON, SOURCE, execute, run

XLA_BUG = SOURCE / "corpus/xla/cropped-window-as-large-as-input.hlo"
SUFFIXES = {"jax": ".py", "stablehlo": ".mlir"}
WIDE_INTEGERS = "integers seed=1 limit=100 thinning=1"
SPECIAL = "special seed=3 limit=5 thinning=1"


def case(*lines, notes=None, name="m.hlo", data="integers seed=1 limit=3 thinning=1"):
    """Writes a module, as a reproducer if there are notes."""
    head = ""
    if notes is not None:
        inputs = [f"input {i}: {data}" for i in range("".join(lines).count("parameter("))]
        head = "".join(f"// {line}\n" for line in ["convcheck reproducer 1", *notes, *inputs])
    Path(name).write_text(head + "HloModule m\nENTRY main {\n" + "\n".join(lines) + "\n}\n")
    return name


def dot(x="f32[2,3]", w="f32[3,2]", y=""):
    return [
        f"x = {x} parameter(0)",
        f"w = {w} parameter(1)",
        f"y = {y} convolution(x, w), dim_labels=bf_io->bf",
    ]


def exported(path, form, *flags):
    """Returns the text without the notes that go to standard error."""
    command = [PROGRAM, "export", path, "--format", form, *flags]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def export_both(path, *flags):
    outputs = [Path(path).stem + suffix for suffix in SUFFIXES.values()]
    for form, output in zip(SUFFIXES, outputs, strict=True):
        run("export", path, "--format", form, "--output", output, *flags)
    return outputs


def verdicts(files):
    text = execute(PYTHON, "-B", SOURCE / "tests/cli/run_exported.py", *files)
    return json.loads(text.splitlines()[-1])


def not_ok(files):
    return {name: verdict for name, verdict in verdicts(files).items() if verdict != "ok"}


def test_both_fail_on_xlas_bug_and_pass_beside_it(jaxlib):
    if f"// version: {jaxlib}\n" not in XLA_BUG.read_text():
        pytest.skip("the bug is recorded for another version")
    script, module = export_both(XLA_BUG)
    assert len([line for line in Path(script).read_text().splitlines() if line[:1] != "#"]) < 25
    assert "Mismatched elements: 4 / 4" in execute(PYTHON, script, code=1)
    Path("unpadded.hlo").write_text(XLA_BUG.read_text().replace(" pad=-1_1", ""))
    expected = {script: "wrong", module: "wrong"} | dict.fromkeys(export_both("unpadded.hlo"), "ok")
    assert verdicts(expected) == expected


@pytest.mark.large
def test_both_pass_on_generated_cases(jaxlib):
    run("generate", "--seed", 2, "--cases", 25, "--max-elements", 600, "--out", "cases")
    rare = ["s4", "channel-zero-points", "input-zero-point result-zero-point integer-bias"]
    rare += ["f8e4m3fn fused", "f8e5m2", "bias-gradient", "transposed bias", "gelu", "prelu add"]
    for i, terms in enumerate(rare):
        flags = ["--seed", i, "--cases", 1, "--max-elements", 200, "--out", f"rare{i}"]
        run("generate", "--only", terms, *flags)
        Path(f"rare{i}/case-000000.hlo").rename(f"cases/rare{i}.hlo")
    files = [name for path in sorted(Path("cases").iterdir()) for name in export_both(path)]
    assert not_ok(files) == {}
    scripts = "".join(Path(name).read_text() for name in files)
    for part in ("conv_general_dilated", "HLO = ", "Layout(", "lax.max", "low <= got"):
        assert part in scripts


def test_both_take_cudnn_calls_and_rewritten_modules(jaxlib):
    run("generate", "--seed", 4, "--cases", 16, "--max-elements", 200, "--out", "cases")
    files = []
    for path in sorted(Path("cases").iterdir()):
        text = run("rewrite", path, "--pass", "lowering")
        if "custom-call" in text:
            path.write_text(text)
            files += export_both(path)
    assert len(files) >= 16
    *operands, product = dot("f32[2,3]", "f32[3,2]")
    sources = {
        "F1": DATA / "depthwise.hlo",
        "F3": DATA / "two_groups.hlo",
        "B1": case(*operands, product + ", batch_group_count=2"),
    }
    for strategy, source in sources.items():
        text = run("rewrite", source, "--pass", f"group-converter:{strategy}")
        Path(f"{strategy}.hlo").write_text(text)
        files += export_both(f"{strategy}.hlo")
    assert "reduce_window" in Path("B1.mlir").read_text()
    assert not_ok(files) == {}


def test_wrapped_integers_special_values_and_large_data(jaxlib):
    Path("some place").mkdir()
    files = [
        *export_both(
            case(*dot("s8[2,3]", "s8[3,2]"), notes=[], name="wraps.hlo", data=WIDE_INTEGERS)
        ),
        *export_both(case(*dot("f16[9,3]", "f16[3,9]"), notes=[], name="nan.hlo", data=SPECIAL)),
        *export_both(case(*dot(), notes=["outcome: nondeterministic"], name="again.hlo")),
        *export_both(case(*dot("f32[2,3]", "bf16[3,2]"), name="mixed.hlo")),
        *export_both(case(*dot("u8[2,3]", "s8[3,2]", "s32[2,2]"), name="signs.hlo")),
    ]
    assert (
        "other_low" in Path("wraps.py").read_text()
        and "runs differ" in Path("again.py").read_text()
    )
    assert "np.nan" in Path("nan.py").read_text()
    case(*dot("bf16[70,70]", "bf16[70,70]"), notes=[], data="normal seed=1 limit=3 thinning=1")
    assert "--output" in run("export", "m.hlo", "--format", "jax", code=2)
    for form, suffix in SUFFIXES.items():
        files.append(f'some place/"größe"{suffix}')
        run("export", "m.hlo", "--format", form, "--output", files[-1])
    assert Path(files[-2]).stat().st_size < 2000 and len(list(Path("some place").iterdir())) == 6
    assert not_ok(files) == {}


def ranges(path, *flags):
    text = exported(path, "jax", *flags)
    return [eval(re.search(rf"^{end} = (.*\))$", text, re.M)[1]) for end in ("low", "high")]


def test_the_acceptable_values_follow_the_contract_and_the_users_tensors():
    np.save("x.npy", np.float32([[1 + 2**-12]]))
    np.save("w.npy", np.float32([[2]]))
    inputs = ["--input", "x.npy", "--input", "w.npy"]
    notes = [
        "first: [0,0] got 3, expected exactly 4",
        "contract: operands in tf32, truncating sums",
    ]
    case(*dot("f32[1,1]", "f32[1,1]"), notes=notes)
    low, high = ranges("m.hlo", *inputs)
    assert 1.99 < low < 2 < high < 2.01
    text = exported("m.hlo", "jax", *inputs, "--contract", "default")
    assert "expected = np.array([[2.0004883]], np.float32)" in text and "got 3" not in text


def test_a_forced_variant_that_cannot_be_asked_for_its_contract_says_so():
    flags = ["--variant", "avx2/any/none"]
    assert "contract of avx2/any/none is not known" in exported(case(*dot()), "onednn", *flags)
    assert "not known" not in exported("m.hlo", "onednn", *flags, "--contract", "tf32")


def test_a_check_that_cannot_fail_says_so():
    text = XLA_BUG.read_text().replace("got 30, expected", "got -45, expected")
    Path("m.hlo").write_text(text)
    assert "the recorded wrong value is acceptable" in exported("m.hlo", "jax")
    assert "the recorded wrong value" not in exported(XLA_BUG, "jax")
    case(*dot("f32[1,900]", "f32[900,1]"), notes=[], data="normal seed=1 limit=3 thinning=1")
    assert "wide enough to hide" in exported("m.hlo", "jax", "--contract", "tf32")


# Under this contract every range of this convolution holds 0.
LOOSE = "contract: operands in f16, transform with gain 509"


def test_zeros_fail_a_contract_that_accepts_each_of_them(jaxlib):
    path = case(*dot("f32[4,9]", "f32[9,4]"), notes=[LOOSE])
    script, module = (Path(name).read_text() for name in export_both(path))
    expected = {}
    for factor, verdict in [(1.0, "ok"), (0.1, "ok"), (0.0, "wrong"), (-1.0, "wrong")]:
        Path(f"{factor}.py").write_text(script.replace("got = np", f"got = {factor} * np"))
        scaled = f"%f = stablehlo.constant dense<{factor}> : tensor<4x4xf32>\n"
        scaled += "%got = stablehlo.multiply %result, %f"
        barrier = "%got = stablehlo.optimization_barrier %result"
        Path(f"{factor}.mlir").write_text(module.replace(barrier, scaled))
        expected |= dict.fromkeys([f"{factor}.py", f"{factor}.mlir"], verdict)
    assert verdicts(expected) == expected
    assert "no nearer the truth than zeros" in execute(PYTHON, "0.0.py", code=1)
    assert "nearer to `truth`" in exported(path, "markdown")
    # convcheck asks this only of 8 results or more, and only where the ranges show little.
    assert "truth" not in exported(path, "jax", "--contract", "default")
    case(*dot("f32[2,9]", "f32[9,3]"), notes=[LOOSE])
    assert "truth" not in exported(path, "jax")


def test_a_result_like_zeros_is_refused_where_the_call_gives_only_a_step_toward_it():
    lines = [*dot("f32[4,9]", "f32[9,4]"), "s = logistic(y)", "r = multiply(y, s)"]
    notes = [LOOSE, "backend: cudnn", "variant: unfused:eng0", "outcome: wrong result"]
    notes += ["on its behalf: ran elementwise instructions"]
    case(*lines, notes=[*notes, "first: [0,0] got 0, expected exactly 1"])
    assert "no nearer the truth than zeros" in run("export", "m.hlo", "--format", "cudnn", code=2)
    case(*lines, notes=[*notes, "first: [0,0] got 1e9, expected exactly 1"])
    assert "truth" not in exported("m.hlo", "cudnn")


def test_a_finding_after_a_rewrite_is_exported_rewritten():
    lines = re.findall(r"^  (.*)", (DATA / "two_groups.hlo").read_text(), re.M)
    case(*lines, notes=["backend: group-converter+xla", "variant: F3"])
    text = exported("m.hlo", "stablehlo")
    assert text.count("stablehlo.convolution") == 2 and "after group-converter (F3)" in text
    case(*lines, notes=["backend: rewrite:touch ran+xla", "variant: default"])
    assert "before the rewrite" in exported("m.hlo", "jax") and not Path("ran").exists()


CONV = [
    "x = {0}[2,9,7,8] parameter(0)",
    "w = {1}[6,3,2,4] parameter(1)",
    "c = {2}[2,5,5,6] convolution(x, w), window={{size=3x2 stride=2x1 pad=1_1x0_0 rhs_dilate=1x2}},"
    " dim_labels=b01f_o01i->b01f, feature_group_count=2",
]


def call(target, result, operands, config=""):
    """A cuDNN call on the shapes of CONV; the dictionary has the operands' types."""
    dims = {"x": "2,9,7,8", "w": "6,3,2,4", "y": "2,5,5,6", "b": "6"}
    shape = f"{result[1]}[{dims[result[0]]}]"
    attributes = CONV[2].format("", "", "").partition("), ")[2]
    return [
        *(f"{n} = {t}[{dims[n]}] parameter({i})" for i, (n, t) in enumerate(operands.items())),
        f"c = ({shape}, u8[0]) custom-call({', '.join(operands)}), {attributes},"
        f' custom_call_target="__cudnn$conv{target}"{config}',
        f"r = {shape} get-tuple-element(c), index=0",
    ]


def fused(operand, result, scale, activation):
    types = {"x": operand, "w": operand, "b": "f32", "y": result}
    config = {"conv_result_scale": scale, "side_input_scale": 2, "activation_mode": activation}
    return call(
        "BiasActivationForward", ("y", result), types, f", backend_config={json.dumps(config)}"
    )


BIAS_GRADIENT = [
    "x = f32[2,3,5] parameter(0)",
    "dy = f32[5,4,2] parameter(1)",
    "dw = f32[3,4,2] convolution(x, dy), window={size=5 stride=2 pad=1_1}, dim_labels=fb0_0oi->bf0",
    "one = f32[] constant(1)",
    "ones = f32[1,2,5] broadcast(one), dimensions={}",
    "sums = f32[1,4,1] convolution(ones, dy), window={size=5}, dim_labels=bf0_0oi->bf0",
    "db = f32[4] reshape(sums)",
    "spread = f32[3,4,2] broadcast(db), dimensions={1}",
    "r = add(dw, spread)",
]
SCRATCH = [
    *call("Forward", ("y", "f32"), {"x": "f32", "w": "f32"})[:-1],
    "r = u8[0] get-tuple-element(c), index=1",
]


def test_the_report_has_versions_values_a_script_and_the_reproducer():
    text = exported(XLA_BUG, "markdown")
    assert text.startswith(
        "# XLA gives wrong values: 1-D f32 convolution, NCW, kernel 2, padding (-1,1)\n"
    )
    assert re.findall("^## (.*)", text, re.M) == ["Description", "System info"]
    assert "- Version: `0.10.2`" in text
    assert "expected = [[[-45], [-31]], [[17], [15]]]\n" in text
    script, reproducer, *_ = re.findall(r"^```\w*\n(.*?)^```$", text, re.M | re.S)
    assert script == exported(XLA_BUG, "jax") and reproducer == XLA_BUG.read_text()
    case(*dot("f32[300,300]", "f32[300,300]"), notes=["backend: xla", "outcome: crash"])
    text = exported("m.hlo", "markdown")
    assert len(text) < 4000 and "(90,000 in all)" in text and "holds no jax script" in text


def test_text_from_the_file_stays_text():
    hostile = r"coding: utf-7 ``` <b> '\042 $(touch ran)\ntouch ran\r\n```\n\342\200\256\\"
    keys = ("message", "device", "version", "flags", "first", "output")
    notes = [f"{key}: {hostile}" for key in keys] + ["backend: onednn", "outcome: error"]
    case(*dot(), notes=[*notes, f"variant: avx2/any/{hostile}", f"option: threads={hostile}"])
    plain = case(*dot(), notes=[*notes[-2:], "variant: avx2/any/gemm"], name="plain.hlo")
    script = exported("m.hlo", "jax")
    assert script.isascii()
    assert ast.dump(ast.parse(script.encode())) == ast.dump(ast.parse(exported(plain, "jax")))
    for form in ("stablehlo", "cudnn", "onednn"):
        texts = [exported(path, form) for path in ("m.hlo", plain)]
        texts = [re.sub(r'Convolve\("([^"\\\n]|\\.)*"', "", text) for text in texts]
        assert len({re.sub(r"(?m)^//.*\n", "", text) for text in texts}) == 1
        assert not re.search(r"(?m)^//.*\\$", texts[0])
    Path("benchdnn").write_text('#!/bin/sh\necho "$1"\n')
    Path("benchdnn").chmod(0o755)
    assert execute("sh", "-c", exported("m.hlo", "benchdnn")) == "--conv\n"
    assert not Path("ran").exists()
    prose = re.sub(r"(?ms)^(`{3,})\w*\n.*?^\1$", "", exported("m.hlo", "markdown"))
    assert "touch" not in re.sub(r"(?<!`)(`+)(?!`).*?(?<!`)\1(?!`)", "", prose)


@pytest.mark.parametrize(
    "lines, flags, message",
    [
        (SCRATCH, ["jax"], "the jax format cannot express this case: the tuple 'c'"),
        (SCRATCH, ["stablehlo"], "the tuple 'c'"),
        (dot("f64[2,3]", "f64[3,2]"), ["benchdnn"], "lacks the types f64 x f64 -> f64"),
        (dot("pred[2,3]", "pred[3,2]"), ["cudnn"], "lacks the types pred"),
        (dot("f32[0,3]"), ["cudnn"], "empty tensors"),
        ([*dot(), "z = convolution(y, y), dim_labels=bf_io->bf"], ["cudnn"], "the module makes 2"),
        (dot(), ["cudnn", "--variant", "eng0:k1=x"], "is not a cuDNN variant"),
        (dot(), ["cudnn", "--variant", "x4:eng0"], "is not a cuDNN variant"),
        (dot("s8[2,32]", "s8[32,32]", "s32[2,32]"), ["cudnn", "--variant", "x32:eng0"], "is not a"),
        (dot(), ["benchdnn", "--variant", "eng0"], "is not a oneDNN variant"),
        (dot(), ["onednn", "--variant", "a;b/any/gemm"], "is not a oneDNN variant"),
        (call("BackwardInput", ("x", "s32"), {"y": "s8", "w": "s8"}), ["benchdnn"], "lacks the"),
        (dot(), ["jax", "--variant", "eng0"], "--variant goes with"),
        (dot(), ["pytorch"], "the formats are jax, stablehlo, onednn, benchdnn, cudnn, markdown"),
        (dot(), ["jax", "--output", "./m.hlo"], "would overwrite m.hlo"),
        (dot(), ["jax", "--output", "missing/a.py"], "missing/a.py"),
    ],
)
def test_refusals_name_the_cause_and_write_nothing(lines, flags, message):
    before = Path(case(*lines)).read_text()
    assert message in run("export", "m.hlo", "--format", *flags, code=2)
    assert Path("m.hlo").read_text() == before and len(list(Path().iterdir())) == 2


def test_stablehlo_names_the_layouts_that_it_drops():
    assert "layouts" in exported(case(*dot("f32[2,3]{0,1}")), "stablehlo")
    assert "layouts" not in exported(case(*dot()), "stablehlo")


def test_a_format_for_another_library_says_so():
    on_onednn = SOURCE / "corpus/onednn/sse41-depthwise-sum-sigsegv.hlo"
    for path, form, own in [(on_onednn, "jax", "onednn"), (XLA_BUG, "onednn", "jax")]:
        text = run("export", path, "--format", form)
        assert f"expect this to pass. To show the failure, use --format {own}." in text
        assert "(but the failure was recorded on another library)" in text
        assert "expect this" not in run("export", path, "--format", own)
    assert "expect this" not in run("export", on_onednn, "--format", "benchdnn")


def test_the_report_runs_no_command_that_the_file_names():
    case(*dot(), notes=["backend: exec:touch ran", "outcome: crash"])
    text = exported("m.hlo", "markdown")
    assert "With default settings: not known" in text and "- OS" not in text
    assert not Path("ran").exists()
