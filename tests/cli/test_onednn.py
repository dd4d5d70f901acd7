"""Real oneDNN: the plugin of this build, or the one in $CONVCHECK_ONEDNN_PLUGIN."""

import math
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import (
    BUILD,
    DATA,
    PROGRAM,
    SOURCE,
    execute,
    fuzz,
    only_finding,
    require,
    run,
    summary,
)

PLUGIN = Path(os.environ.get("CONVCHECK_ONEDNN_PLUGIN", BUILD / "libconvcheck_onednn.so"))
ONEDNN = ["--backend", "onednn"]
TWO_GROUPS = DATA / "two_groups.hlo"
CORPUS = SOURCE / "corpus" / "onednn"
NEEDS = {"sse41": "sse4_1", "avx": "avx", "avx2": "avx2", "avx512_core": "avx512bw"}
NATIVE = (
    *("s8", "u8", "depthwise", "side-input", "3d", "transposed", "view", "constant-kernel"),
    *("input-zero-point", "result-zero-point", "integer-bias", "silu", "prelu", "reused-plan"),
)


@pytest.fixture(autouse=True)
def needs_onednn():
    require(PLUGIN.exists(), "oneDNN")


def usable_sets():
    """The main instruction sets that the CPU has and ONEDNN_MAX_CPU_ISA allows, in order."""
    flags = Path("/proc/cpuinfo").read_text().split()
    sets = [name for name, flag in NEEDS.items() if flag in flags]
    cap = os.environ.get("ONEDNN_MAX_CPU_ISA", "").lower()
    return sets[: sets.index(cap) + 1] if cap in sets else sets


def options(*settings):
    return [word for setting in settings for word in ("--option", setting)]


def passing(path, *settings):
    """The variants for a module, which must all pass."""
    text = run("backends", path, *ONEDNN, *options(*settings))
    outcomes = re.findall(r"^  (\S+) +(\w+)", text, re.M)
    assert outcomes and all(outcome == "pass" for _, outcome in outcomes), text
    return [name for name, _ in outcomes]


def sets_of(variants):
    return {name.split("/")[0] for name in variants}


def test_each_instruction_set_of_the_machine_runs():
    variants = passing(TWO_GROUPS, "implementations=all")
    assert len(set(variants)) == len(variants)
    assert sets_of(variants) & set(NEEDS) == set(usable_sets())
    # The cap holds: no set runs the code of a higher one.
    assert not [name for name in variants if re.match(r"sse41/.*:avx|avx2?/.*:avx512", name)]


def test_options_and_the_environment_narrow_the_variants(monkeypatch):
    everything = set(passing(TWO_GROUPS, "implementations=all"))
    assert set(passing(TWO_GROUPS)) < everything
    first = passing(TWO_GROUPS, "implementations=first", "isa=sse41", "threads=2")
    assert [name.split("/")[1] for name in first] == ["given", "nchw", "nhwc", "any"]
    assert set(first) < everything and sets_of(first) == {"sse41"}
    lowest = usable_sets()[:2]
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", lowest[-1].upper())
    assert sets_of(passing(TWO_GROUPS)) == set(lowest)


@pytest.mark.parametrize(
    ("setting", "code", "message"),
    [
        ("isa=neon", 77, "has only sse41"),
        ("isa=", 2, "option isa must be"),
        ("threads=0", 2, "option threads must be"),
        ("implementations=some", 2, "first, distinct or all"),
    ],
)
def test_a_bad_option_is_named(setting, code, message):
    assert message in run("replay", TWO_GROUPS, *ONEDNN, *options(setting), code=code)


def test_a_plugin_without_its_server_is_unavailable(monkeypatch):
    monkeypatch.setenv("CONVCHECK_ONEDNN_PLUGIN", shutil.copy(PLUGIN, "."))
    text = run("replay", TWO_GROUPS, *ONEDNN, code=77)
    assert "convcheck_onednn_server: No such file" in text


@pytest.fixture
def waivers(monkeypatch):
    if "avx512_fp16" in Path("/proc/cpuinfo").read_text() and "avx512_core" in usable_sets():
        monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", "AVX512_CORE_BF16")  # The highest with waivers.
    return ["--waivers", CORPUS.with_suffix(".waivers")]


def test_the_waivers_cover_each_kept_fault_on_every_variant(waivers):
    kept = len(list(CORPUS.glob("*.hlo")))
    fuzz(*ONEDNN, *waivers, "--from", CORPUS, "--timeout", "5s", cases=kept)
    assert summary()["findings"]


def test_a_campaign_finds_only_known_faults_and_runs_each_pass_natively(waivers):
    fuzz(*ONEDNN, *waivers, cases=300)
    (backend,) = summary()["backends"]
    assert backend["checked"] >= 0.9 * 300
    covered = backend["coverage"]["features"]
    assert [name for name in NATIVE if not covered[name]] == []
    assert {name.split("/")[1] for name in backend["variants"]} == {"given", "nchw", "nhwc", "any"}
    assert any("backward" in step for step in backend["on_its_behalf"])


def logged(path, monkeypatch, *flags):
    """Each line of oneDNN's own log for one run of a module, which must pass on all."""
    passing(path)
    monkeypatch.setenv("ONEDNN_VERBOSE", "2")
    text = run("eval", path, *ONEDNN, "--output", "y.npy", *flags)
    return re.findall(r"^onednn_verbose,.*", text, re.M)


def calls(log, primitive="convolution", stage="exec"):
    return [line for line in log if re.search(f",{stage}[^,]*,cpu,{primitive},", line)]


def module(*lines, conditions="runs=1"):
    """Its parameters hold small even integers, which no int8 kernel is inexact on."""
    sizes = [re.search(r"\[(.*?)\]", line)[1] for line in lines if "parameter(" in line]
    counts = [math.prod(int(size) for size in dims.split(",")) for dims in sizes]
    values = [" ".join(str(2 * (i % 7) - 4) for i in range(count)) for count in counts]
    Path("case.hlo").write_text(
        f"// convcheck reproducer 1\n// conditions: {conditions}\n"
        + "".join(f"// input {i}: values {each}\n" for i, each in enumerate(values))
        + "HloModule case\nENTRY main {\n"
        + "\n".join([*lines[:-1], "ROOT " + lines[-1]])
        + "\n}\n"
    )
    return "case.hlo"


LABELS = "dim_labels=bf0_oi0->bf0"
F32 = ("x = f32[2,8,5] parameter(0)", "w = f32[8,8,3] parameter(1)")
FORWARD = f"y = f32[2,8,3] convolution(x, w), window={{size=3}}, {LABELS}"


def test_a_quantized_layer_is_one_call(monkeypatch):
    case = module(
        "x = s8[2,8,5] parameter(0)",
        "w = s8[8,8,3] parameter(1)",
        "bias = s32[8] parameter(2)",
        "wide_x = s32[2,8,5] convert(x)",
        "three = s32[] constant(3)",
        "zero_point = s32[2,8,5] broadcast(three), dimensions={}",
        "centered = s32[2,8,5] subtract(wide_x, zero_point)",
        "wide_w = s32[8,8,3] convert(w)",
        f"y = s32[2,8,5] convolution(centered, wide_w), window={{size=3 pad=1_1}}, {LABELS}",
        "biases = s32[2,8,5] broadcast(bias), dimensions={1}",
        "biased = s32[2,8,5] add(y, biases)",
        "result = f32[2,8,5] convert(biased)",
    )
    (call,) = calls(logged(case, monkeypatch))
    assert re.search(r"bia[_:]s32.*attr-zero-points:src", call)


def test_post_ops_keep_their_order_and_get_no_bias(monkeypatch):
    case = module(
        *F32,
        "factor = f32[8] parameter(2)",
        FORWARD,
        "activated = f32[2,8,3] tanh(y)",
        "factors = f32[2,8,3] broadcast(factor), dimensions={1}",
        "result = f32[2,8,3] multiply(activated, factors)",
    )
    (call,) = calls(logged(case, monkeypatch))
    assert re.search(r"bia[_:]undef.*attr-post-ops:eltwise_tanh\S*\+binary_mul", call)


def test_a_transposed_convolution_with_a_bias_is_a_deconvolution(monkeypatch):
    case = module(
        *F32,
        "bias = f32[8] parameter(2)",
        f"y = f32[2,8,11] convolution(x, w), window={{size=3 pad=2_2 lhs_dilate=2}}, {LABELS}",
        "biases = f32[2,8,11] broadcast(bias), dimensions={1}",
        "result = f32[2,8,11] add(y, biases)",
        conditions="runs=1 backward-passes",
    )
    (call,) = calls(logged(case, monkeypatch), "deconvolution")
    assert re.search("bia[_:]f32", call)


@pytest.mark.parametrize(("kernel", "packings"), [("", 2), ("constant-kernel", 1)])
def test_a_plan_is_made_once_and_a_constant_kernel_packed_once(kernel, packings, monkeypatch):
    case = module(*F32, FORWARD, conditions=f"runs=1 after-other-data {kernel}")
    log = logged(case, monkeypatch, "--variant", "sse41/any/jit:sse41")
    assert (len(calls(log, stage="create")), len(calls(log))) == (1, 2)
    assert sum(",8x8x3," in line for line in calls(log, "reorder")) == packings


def stray(offset, monkeypatch):
    execute("cc", "-shared", "-fPIC", DATA / "onednn_stray_read.c", "-o", "stray.so", "-ldl")
    monkeypatch.setenv("LD_PRELOAD", str(Path("stray.so").resolve()))
    monkeypatch.setenv("STRAY_OFFSET", str(offset))


@pytest.mark.parametrize(
    ("side", "inside", "outside", "message"),
    [
        ("after", 319, 320, "read past the end of x, at byte 320 of 320"),
        ("before", 0, -1, "read before x, at byte -1"),
    ],
)
def test_a_read_of_a_guard_page_is_named(side, inside, outside, message, monkeypatch):
    case = module(*F32, FORWARD, conditions=f"runs=1 guard-page-{side}")
    replay = ["replay", case, *ONEDNN, "--variant", "sse41/given/x64:gemm:jit"]
    stray(inside, monkeypatch)
    assert "passes on onednn\n" in run(*replay, "--out", "inside")
    monkeypatch.setenv("STRAY_OFFSET", str(outside))
    assert f"memory damage: {message}" in run(*replay, "--out", "outside", code=1)


def test_a_read_past_all_buffers_crashes_after_a_larger_case_too(monkeypatch):
    large = [line.replace("[2,8,", "[500,8,") for line in (*F32, FORWARD)]
    Path(module(*large)).rename("large.hlo")
    stray(70000, monkeypatch)
    flags = [*ONEDNN, "--variant", "sse41/given/x64:gemm:jit"]
    printed = run("replay", "large.hlo", module(*F32, FORWARD), *flags, code=1)
    assert "large.hlo: passes" in printed and "case.hlo: fails" in printed and "SIGSEGV" in printed


@pytest.mark.parametrize(
    ("offset", "where"), [(0, "into"), (319, "into"), (320, "into the guard zone after")]
)
def test_a_write_to_a_reordered_input_is_named(offset, where, monkeypatch):
    stray(offset, monkeypatch)
    monkeypatch.setenv("STRAY_WRITE", "1")
    flags = [*ONEDNN, "--variant", "sse41/any/jit:sse41"]
    printed = run("replay", module(*F32, FORWARD), *flags, code=1)
    assert f"memory damage: wrote {where} the reordered x" in printed


def test_replay_waives_a_failure_by_the_call_that_onednn_received():
    case = (CORPUS / "sse41-depthwise-sum-sigsegv.hlo").read_text()
    Path("cropped.hlo").write_text(case.replace("size=1x1", "size=1x1 pad=-1_1x0_0"))
    Path("known").write_text("[waiver]\nreason = known\nwhen = side_input !cropping\n")
    flags = [*ONEDNN, "--variant", "sse41/nhwc/jit_dw:sse41", "--waivers", "known"]
    printed = run("replay", "cropped.hlo", *flags, code=77)  # Its only run has crashed.
    assert "WAIVED" in printed and "cropped the input" in printed


def test_the_comparison_with_benchdnn_hands_both_the_same_problems():
    version = re.search(r"onednn (\d\S+)", run("backends", *ONEDNN))[1]
    mock = Path("benchdnn")
    mock.write_text(f"#!/bin/sh\necho oneDNN v{version}; echo tests:4 passed:4 failed:0\n")
    mock.chmod(0o755)
    script = [sys.executable, "-B", SOURCE / "benchmarks" / "beside_benchdnn.py"]
    flags = [BUILD / "convcheck", mock, "--cases", 4, "--batch", 1, "--rounds", 1, "--keep", "kept"]
    printed = execute(*script, *flags)
    assert re.findall(r"convcheck .* pass:(\d+)$", printed, re.M) == ["4", "20", "20"], printed
    for folder, count in (("small-4", 4), ("resnet-batch-1", 20), ("fused-batch-1", 20)):
        problems = set(Path("kept", folder, "batch").read_text().splitlines())
        assert len(problems) == len(list(Path("kept", folder, "cases").iterdir())) == count


def test_a_crash_in_a_server_is_a_finding_and_the_environment_is_recorded(monkeypatch):
    if not re.search(r"onednn (2\.6|3\.13)\.", run("backends", *ONEDNN)):
        pytest.skip("the crash is known in oneDNN 2.6 and 3.13")
    monkeypatch.setenv("ONEDNN_DEFAULT_FPMATH_MODE", "BF16")
    crash = CORPUS / "sse41-sum-with-unaligned-bias-sigsegv.hlo"
    assert "passes on onednn" in run("replay", crash, TWO_GROUPS, *ONEDNN, "--out", "out", code=1)
    finding, path = only_finding()
    assert (finding["outcome"], finding["message"]) == ("crash", "SIGSEGV")
    assert "// flags: ONEDNN_DEFAULT_FPMATH_MODE=BF16" in path.read_text()
    assert "[operands in f16 or bf16]" in run("backends", TWO_GROUPS, *ONEDNN)


def test_eval_takes_the_first_choice():
    case = CORPUS / "gemm-3d-post-op-wrong-feature.hlo"  # It has data, and fails on GEMM alone.
    run("eval", case, *ONEDNN, "--output", "got.npy")
    run("eval", case, "--output", "expected.npy")
    assert Path("got.npy").read_bytes() == Path("expected.npy").read_bytes()


def test_a_pasted_waiver_covers_its_kernel_on_every_layout():
    case = CORPUS / "sse41-sum-with-unaligned-bias-sigsegv.hlo"
    text = run("reduce", case, "--output", "small.hlo", code=1)
    Path("known").write_text(re.search(r" *\[waiver\]\n(.+\n)+", text)[0])
    assert "variant = */jit:sse41\n" in text
    bare = re.sub(r"// variant: .*\n", "", case.read_text())
    Path("everywhere.hlo").write_text(bare)
    assert "WAIVED" in run("replay", "everywhere.hlo", TWO_GROUPS, *ONEDNN, "--waivers", "known")


@pytest.mark.parametrize(
    "name", ["relu-of-minus-infinity", "sigmoid-loses-nan", "leaky-relu-of-slope-0"]
)
def test_what_the_manual_allows_is_no_fault(name):
    # Its one element may be anything, so the case is no pass either.
    assert "inconclusive" in run("replay", DATA / "onednn-allows" / f"{name}.hlo", code=77)


@pytest.mark.parametrize("how", ["after-a-reorder", "as-an-inner-product"])
def test_the_reference_has_its_contract_inside_another_implementation_too(how):
    case = DATA / "onednn-allows" / f"sigmoid-loses-nan-{how}.hlo"
    done = subprocess.run([PROGRAM, "replay", case], capture_output=True, text=True)
    if "the variant is missing" in done.stdout + done.stderr:
        pytest.skip("it takes AVX-512 and another version of oneDNN")
    assert done.returncode in (0, 77), done.stdout


def test_an_int8_gradient_is_not_asked_for():
    text = (DATA / "onednn-allows" / "int8-gemm-gradient-halved.hlo").read_text()
    Path("case.hlo").write_text(re.sub(r"// variant: .*\n", "", text))
    run("replay", "case.hlo", "--out", "out")
    assert not any("backward" in step for step in summary()["backends"][0]["on_its_behalf"])


def test_a_failure_recorded_on_another_cpu_is_skipped_where_it_cannot_show(monkeypatch):
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", "SSE41")
    case = CORPUS / "bf16-infinity-becomes-nan.hlo"
    assert "does not show on cpu (sse41)" in run("replay", "--as-recorded", case, code=77)
    Path("here.hlo").write_text(case.read_text().replace("cpu (avx512_core)", "cpu (sse41)"))
    assert "should fail as recorded" in run("replay", "--as-recorded", "here.hlo", code=1)


def test_the_report_for_upstream_has_the_machine_the_log_and_what_a_default_caller_gets():
    crash = CORPUS / "sse41-depthwise-sum-sigsegv.hlo"
    if "avx" not in usable_sets():
        crash = Path(shutil.copy(crash, "."))
        crash.write_text(crash.read_text().replace("avx/nhwc", "sse41/nhwc"))
    text = run("export", crash, "--format", "markdown")
    assert text.startswith("# oneDNN `jit_dw:sse41` crashes: 2-D f32 convolution, NHWC, 1x1, 5 g")
    assert re.findall("^## (.*)", text, re.M)[:3] == ["Summary", "Version", "Environment"]
    answer = "not on this CPU" if "avx2" in usable_sets() else "yes"
    assert re.search(rf"With default settings: {answer}.*/nhwc/jit_dw:sse41", text)
    assert all(f"\n- {label}: `" in text for label in ("CPU", "OS", "Compiler"))
    assert re.search(r"onednn_verbose,.*create.*convolution,jit_dw:sse41", text)
    assert "#include <oneapi/dnnl/dnnl.hpp>" in text and "./benchdnn" in text


def test_a_clamp_whose_floor_is_above_its_ceiling_is_not_fused():
    Path("clamp.hlo").write_text("""HloModule m
    ENTRY main {
      x = f32[1,2,4] parameter(0)
      w = f32[2,2,1] parameter(1)
      c = f32[1,2,4] convolution(x, w), window={size=1}, dim_labels=bf0_oi0->bf0
      ROOT y = f32[1,2,4] clamp(f32[] constant(3), c, f32[] constant(-3))
    }""")
    assert "passes on" in run("replay", "clamp.hlo", "--backend", "onednn")
