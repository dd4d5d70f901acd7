"""PyTorch, ONNX Runtime, OpenVINO, IREE and LiteRT, through the Python in $CONVCHECK_PYTHON."""

import functools
import json
import os
import re
import subprocess
from pathlib import Path

import pytest
from conftest import BUILD, DATA, PROGRAM, PYTHON, SOURCE, execute, fuzz, require, run, summary
from library_support import MODULES, is_installed, need, reproducer
from test_export import BIAS_GRADIENT

KEPT = [path for library in MODULES for path in sorted(SOURCE.glob(f"corpus/{library}/*.hlo"))]
TWO_GROUPS = DATA / "two_groups.hlo"


@functools.cache
def identity_of(library):
    return run("backends", "--backend", library)


def python(script, **options):
    environment = {**os.environ, "PYTHONPATH": str(BUILD / "python")}
    return execute(PYTHON, "-B", "-c", script, env=environment, **options)


@pytest.mark.parametrize("path", KEPT, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_each_kept_fault_shows_in_its_plain_script(path):
    library = path.parent.name
    need(library)
    record = path.read_text()
    if re.search("// version: (.*)", record)[1] not in identity_of(library):
        pytest.skip("it was recorded on another version")
    if re.search("// device: (.*)", record)[1] not in identity_of(library):
        replay = subprocess.run([PROGRAM, "replay", "--as-recorded", path], capture_output=True)
        if replay.returncode == 77:
            pytest.skip("this CPU's kernels lack the fault")
    run("export", path, "--format", library, "--output", "bug.py")
    done = subprocess.run([PYTHON, "-I", "bug.py"], capture_output=True, text=True)
    outcome = re.search("// outcome: (.*)", record)[1]
    if outcome == "crash":
        assert done.returncode < 0, done.stderr
    elif outcome == "error":
        assert done.returncode == 1 and "AssertionError" not in done.stderr
        assert re.search(r"// message: (?:\w+: )?(.{20})", record)[1] in done.stderr
    else:
        assert done.returncode == 1 and "AssertionError" in done.stderr, done.stderr


@pytest.mark.parametrize("library", MODULES)
def test_the_waivers_cover_each_kept_fault_on_every_variant(library):
    need(library)
    kept = [path for path in KEPT if path.parent.name == library]
    if re.search("// version: (.*)", kept[0].read_text())[1] not in identity_of(library):
        pytest.skip("the waivers are for another version")
    # A case that passes, since a run that checks no value is no pass.
    starts = ["--from", kept[0].parent, "--from", TWO_GROUPS]
    fuzz("--backend", library, "--waivers", library, *starts, cases=len(kept) + 1)


@pytest.mark.parametrize("library", ["torch", "openvino"])
def test_the_waivers_cover_the_hang_that_a_library_has_from_onednn(library):
    """It is not among the library's kept faults, where each variant would wait for 30 s."""
    need(library)
    if "avx512_bf16" not in identity_of(library):
        pytest.skip("the kernel needs AVX-512 with bf16")
    hangs = SOURCE / "corpus" / "onednn" / "brdgmm-bf16-wide-kernel-hangs.hlo"
    flags = ["--backend", library, "--waivers", library, "--timeout", 3]
    assert "1 finding waived" in run("replay", hangs, TWO_GROUPS, *flags)


def test_the_waivers_cover_the_illegal_instruction_of_openvino():
    """It is not among the kept faults, since a CPU that is only held to AVX2 lacks it."""
    need("openvino")
    if "avx512vl" in Path("/proc/cpuinfo").read_text():
        pytest.skip("this CPU has the instruction")
    flags = ["--backend", "openvino", "--waivers", "openvino"]
    assert "1 finding waived" in run("replay", DATA / "openvino_sigill.hlo", TWO_GROUPS, *flags)


@pytest.mark.parametrize("library", MODULES)
def test_the_scripts_of_cases_that_pass_do_too_until_the_result_is_changed(library):
    need(library)
    count = 4 if library == "iree" else 24
    run("generate", "--seed", 3, "--cases", 3 * count, "--max-elements", 500, "--out", "cases")
    scripts = []
    for case in sorted(Path("cases").iterdir()):
        script = f"{case.stem}.py"
        export = [PROGRAM, "export", case, "--format", library, "--output", script]
        exact = len(scripts) < count and not re.search("special|probe|s8|u8", case.read_text())
        if exact and subprocess.run(export, capture_output=True).returncode == 0:
            scripts.append(script)
    assert len(scripts) >= count // 2
    # One process, since importing a library takes longer than all its cases.
    text = python(f"""
from pathlib import Path
for name in {scripts}:
    source = Path(name).read_text()
    exec(source, {{"__file__": name}})
    try:
        exec(source.replace("got = run(", "got = 1000 + run("), {{"__file__": name}})
    except AssertionError:
        print("caught")
""")
    assert text.count("OK\n") == text.count("caught\n") == len(scripts)


def variants_run(library, module):
    Path("case.hlo").write_text(f"HloModule case\n\nENTRY main {{\n{module}\n}}\n")
    run("replay", "case.hlo", "--backend", library, "--out", "out", "--overwrite")
    variants = summary()["backends"][0]["variants"]
    return {name for name, outcomes in variants.items() if outcomes.get("pass")}


def pointwise(batch):
    return f"""
      x = f32[{batch},2,3,3] parameter(0)
      w = f32[2,2,1,1] parameter(1)
      ROOT y = f32[{batch},2,3,3] convolution(x, w), window={{size=1x1}},
        dim_labels=bf01_oi01->bf01"""


def test_pytorch_passes_only_the_engines_that_it_gives_a_case_to():
    need("torch")
    always = {"native/nchw", "native/nhwc", "native/mixed", "onednn/nhwc/packed"}
    assert variants_run("torch", pointwise(1)) == always
    others = {"onednn/nchw", "onednn/nhwc", "onednn/mixed", "nnpack/nchw"}
    assert variants_run("torch", pointwise(16)) == always | others
    # Findings are grouped by these, and not by layout.
    assert set(summary()["backends"][0]["variant_features"]) == {"native", "onednn", "nnpack"}


def test_pytorch_computes_a_bias_gradient_itself():
    need("torch")
    only = "type=f32 bias_gradient direction=backward-filter"
    fuzz("--backend", "torch", "--only", only, "--waivers", "torch", cases=20)
    assert summary()["backends"][0]["coverage"]["features"]["bias-gradient"] > 0


@pytest.mark.parametrize(("kind", "conditions"), [("f32", ""), ("bf16", " after-other-data")])
def test_pytorchs_script_checks_the_bias_gradient_and_the_filters(kind, conditions):
    need("torch")
    data = "integers seed=2 limit=3 thinning=1"
    body = "\n".join(BIAS_GRADIENT).replace("f32", kind)
    reproducer(body, data, data, conditions=f"runs=1 backward-passes{conditions}")
    run("export", "case.hlo", "--format", "torch", "--output", "script.py")
    python("""
from pathlib import Path
source = Path("script.py").read_text()
exec(source, {})
for call in ("convolution_backward(y", "conv1d_weight(x"):
    try:
        exec(source.replace(call, call + " * 2"), {})
    except AssertionError:
        continue
    exit(call + " is not checked")
""")


def test_a_cpu_that_is_held_to_avx2_is_named_as_one_with_only_that(monkeypatch):
    need("torch")
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", "AVX2")
    assert not re.search("avx512|vnni", run("backends", "--backend", "torch"))


def test_a_gradients_script_takes_nan_only_where_the_verdict_does():
    need("torch")
    body = """
      x = f32[1,1,2] parameter(0)
      w = f32[1,1,1] parameter(1)
      ROOT y = f32[1,1,3] convolution(x, w), window={size=1 lhs_dilate=2},
        dim_labels=bf0_oi0->bf0"""
    reproducer(body, "values 1 -1", "values inf", conditions="runs=1 backward-passes")
    flags = ["--variant", "native/nchw", "--output", "script.py"]
    run("export", "case.hlo", "--format", "torch", *flags)
    source = Path("script.py").read_text()
    assert "conv1d_input" in source and "may_be_nan = np.array([[[False, True, False]]]" in source
    execute(PYTHON, "-I", "script.py")


QUANTIZED = """
      x = u8[1,2,5,5] parameter(0)
      w = s8[2,2,3,3] parameter(1)
      sums = s32[1,2,3,3] convolution(x, w), window={size=3x3 stride=2x2 pad=1_1x1_1},
        dim_labels=bf01_oi01->bf01
      wide = f32[1,2,3,3] convert(sums)
      rounded = f32[1,2,3,3] round-nearest-even(wide)
      zero = f32[] constant(0)
      low = f32[1,2,3,3] broadcast(zero), dimensions={}
      most = f32[] constant(255)
      high = f32[1,2,3,3] broadcast(most), dimensions={}
      clamped = f32[1,2,3,3] clamp(low, rounded, high)
      ROOT y = u8[1,2,3,3] convert(clamped)"""


def test_onnx_runtime_also_gets_the_forms_of_converted_models():
    need("onnxruntime")
    forms = {"cpu/all/constant/auto-pad", "cpu/all/constant/qdq"}
    assert forms <= variants_run("onnxruntime", QUANTIZED)
    shifted = QUANTIZED.replace("pad=1_1x1_1", "pad=2_0x1_1")
    assert "cpu/all/constant/auto-pad" not in variants_run("onnxruntime", shifted)


@pytest.mark.parametrize(("library", "making"), [("torch", "_prepack("), ("litert", "= Model()")])
def test_one_quantized_model_serves_two_sizes(library, making):
    need(library)
    data = "integers seed=2 limit=3 thinning=1"
    body = QUANTIZED.replace("s8", "u8") if library == "litert" else QUANTIZED
    reproducer(body, data, data, conditions="runs=1 constant-kernel after-larger")
    run("export", "case.hlo", "--format", library, "--output", "script.py")
    source = Path("script.py").read_text()
    assert source.count(making) == 1 and "An earlier run" in source
    execute(PYTHON, "-I", "script.py")


def test_litert_passes_xnnpack_only_where_that_takes_the_convolution():
    need("litert")
    run("export", TWO_GROUPS, "--format", "litert", "--variant", "xnnpack", "--output", "s.py")
    execute(PYTHON, "-I", "s.py")
    source = Path("s.py").read_text()
    Path("s.py").write_text(source.replace("Type.BUILTIN)", "Type.BUILTIN_REF)"))
    assert "XNNPACK leaves it" in execute(PYTHON, "-I", "s.py", code=1)


def test_a_report_has_the_librarys_headings_script_and_log():
    need("openvino")
    kept = SOURCE / "corpus" / "openvino" / "int8-3d-zero-point-padding.hlo"
    report = run("export", kept, "--format", "markdown")
    assert "## Step-by-step reproduction\n\n```python" in report
    if "Reproduced with" in report:
        log = report.split("## Relevant log output")[1]
        assert "cpu,convolution" in log and "failed" not in log


def test_no_library_is_left_free_to_send_telemetry(monkeypatch):
    need("openvino")
    need("onnxruntime")
    Path("spies").mkdir()
    Path("spies/openvino_telemetry.py").write_text("open('imported', 'w')\nraise ImportError")
    monkeypatch.setenv("PYTHONPATH", str(Path("spies").resolve()))
    execute(PYTHON, "-B", "-c", "import openvino")
    Path("imported").unlink()  # Left to itself, OpenVINO does import it.
    run("replay", TWO_GROUPS, "--backend", "openvino", "--variant", "constant/static")
    run("export", TWO_GROUPS, "--format", "openvino", "--output", "script.py")
    execute(PYTHON, "-B", "script.py")
    assert not Path("imported").exists()

    # ONNX Runtime reads its switch as it is loaded.
    Path("spies/onnxruntime.py").write_text(
        "import os\nexit(os.environ['ORT_DISABLE_TELEMETRY'] + ' is set')"
    )
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "0")
    assert "1 is set" in run("backends", "--backend", "onnxruntime", code=77)


@pytest.mark.parametrize("library", ["torch", "onnxruntime"])
def test_a_gpu_that_is_asked_for_is_never_replaced_by_the_cpu(library, monkeypatch):
    need(library)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    text = run("replay", TWO_GROUPS, "--backend", library, "--device", 0, code=77)
    assert re.search("has no (GPU 0|CUDA)", text)


def test_a_finding_on_a_gpu_is_replayed_and_exported_for_a_gpu(monkeypatch):
    need("torch")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    kept = SOURCE / "corpus" / "gpu" / "torch-hard-sigmoid-f64.hlo"
    assert "has no GPU 0" in run("replay", kept, code=77)
    script = run("export", kept, "--format", "torch", "--variant", "native/nchw")
    assert "The contract of native/nchw is not known here" in script


def test_the_manuals_workers_pass():
    need("torch")
    need("onnxruntime")
    page = (SOURCE / "docs" / "python.md").read_text()
    workers = re.findall(r"```python\n(from convcheck import worker\n.*?)```", page, re.S)
    assert len(workers) == 2
    for source in workers:
        Path("mine.py").write_text(source)
        fuzz("--backend", f"exec:{PYTHON} -B mine.py", "--overwrite", cases=60)
        assert summary()["backends"][0]["cases"]["pass"] > 30


def test_assert_conv_on_pytorchs_layers_and_their_gradients():
    need("torch")
    page = (SOURCE / "docs" / "python.md").read_text()
    example, shown = re.search(
        r"```python\n(import torch\n.*?)```.*?```\n(.*?)```", page, re.S
    ).groups()
    text = python(example, code=1)
    assert shown.splitlines()[0] in text and shown.splitlines()[-1] in text

    text = python("""
import json, random, torch, torch.nn.functional as F
from convcheck import assert_conv
ACTIVATIONS = {
    None: lambda v: v, "relu": F.relu, "leaky_relu": F.leaky_relu, "elu": F.elu, "silu": F.silu,
    "gelu": F.gelu, "gelu_tanh": lambda v: F.gelu(v, approximate="tanh"), "sigmoid": F.sigmoid,
    "hardswish": F.hardswish, "hardsigmoid": F.hardsigmoid,
    ("clip", -1, 2): lambda v: v.clamp(-1, 2),
    ("prelu", torch.tensor([0.5])): lambda v: F.leaky_relu(v, 0.5),
}
random.seed(1), torch.manual_seed(1)
counts = {"passed": 0, "caught": 0}
def judge(y, *arguments, **keywords):
    assert_conv(y, *arguments, **keywords)
    counts["passed"] += 1
    try:
        assert_conv(y + 4, *arguments, **keywords)
    except AssertionError:
        counts["caught"] += 1
for case in range(72):
    activation, function = list(ACTIVATIONS.items())[case % 12]
    dtype = (torch.float32, torch.float64, torch.bfloat16)[case // 12 % 3]
    rank, transposed = random.randint(1, 3), case >= 36 and dtype != torch.bfloat16
    window = {"stride": random.randint(1, 2), "padding": random.randint(0, 1),
              "dilation": random.randint(1, 2), "groups": random.randint(1, 2)}
    if transposed:
        window["output_padding"] = random.randrange(max(window["stride"], window["dilation"]))
    kind = getattr(torch.nn, f"Conv{'Transpose' * transposed}{rank}d")
    layer = kind(4, 6, 2, dtype=dtype, **window)
    x = torch.randn(2, 4, *[4] * rank, dtype=dtype, requires_grad=True)
    y = layer(x)
    window["transposed"] = transposed
    judge(function(y), x, layer.weight, layer.bias, activation=activation, **window)
    if dtype != torch.bfloat16:
        y.backward(dy := torch.randn_like(y))
        judge(x.grad, x, layer.weight, gradient="input", grad_output=dy, **window)
        judge(layer.weight.grad, x, layer.weight, gradient="weight", grad_output=dy, **window)
print(json.dumps(counts))
""")
    assert json.loads(text.splitlines()[-1]) == {"passed": 168, "caught": 168}


@pytest.mark.parametrize(
    ("library", "operation"),
    [("torch", "conv_transpose2d("), ("openvino", "_backprop_data("), ("litert", "TRANSPOSE_CONV")],
)
@pytest.mark.parametrize(("padding", "size"), [("1_2x1_2", 10), ("2_0x0_1", 9)])
def test_a_quantized_layer_on_a_dilated_input_is_a_transposed_one(
    library, operation, padding, size
):
    need(library)
    width = size - (padding == "2_0x0_1")
    body = QUANTIZED.replace("s8", "u8") if library == "litert" else QUANTIZED
    body = body.replace("stride=2x2 pad=1_1x1_1", f"pad={padding} lhs_dilate=2x2")
    data = "integers seed=2 limit=3 thinning=1"
    reproducer(body.replace("[1,2,3,3]", f"[1,2,{size},{width}]"), data, data)
    run("export", "case.hlo", "--format", library, "--output", "script.py")
    assert operation in Path("script.py").read_text()
    execute(PYTHON, "-I", "script.py")


def test_pytorch_takes_a_quantized_layer_with_unequal_padding():
    need("torch")
    body = QUANTIZED.replace("stride=2x2 pad=1_1x1_1", "pad=0_1x1_0")
    assert "quantized/qnnpack" in variants_run("torch", body.replace("[1,2,3,3]", "[1,2,4,4]"))


def test_iree_gets_a_case_as_onnx_only_where_onnx_can_state_it():
    need("iree")
    require(is_installed("onnx"), "onnx")
    assert "onnx" in variants_run("iree", pointwise(1))
    Path("case.hlo").write_text(
        Path("case.hlo").read_text().replace("size=1x1", "size=1x1 pad=-1_1x0_0")
    )
    assert "onnx" not in run("backends", "case.hlo", "--backend", "iree")


def test_litert_takes_a_kernel_of_four_bits():
    need("litert")
    waivers = SOURCE / "corpus" / "litert.waivers"
    fuzz("--backend", "litert", "--only", "type=s8 kernel_type=s4", "--waivers", waivers, cases=30)
    assert summary()["backends"][0]["coverage"]["features"]["s4"] > 0
