"""Real oneDNN: the plugin of this build, or the one in $CONVCHECK_ONEDNN_PLUGIN."""

import os
import re
import shutil
from pathlib import Path

import pytest
from conftest import BUILD, DATA, SOURCE, fuzz, only_finding, require, run, summary

PLUGIN = Path(os.environ.get("CONVCHECK_ONEDNN_PLUGIN", BUILD / "libconvcheck_onednn.so"))
ONEDNN = ["--backend", "onednn"]
TWO_GROUPS = DATA / "two_groups.hlo"
CORPUS = SOURCE / "corpus" / "onednn"
NEEDS = {"sse41": "sse4_1", "avx": "avx", "avx2": "avx2", "avx512_core": "avx512bw"}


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


def test_a_campaign_finds_only_known_faults_and_runs_each_pass_natively():
    fuzz(*ONEDNN, "--waivers", CORPUS.with_suffix(".waivers"), cases=200)
    (backend,) = summary()["backends"]
    covered = backend["coverage"]["features"]
    assert all(covered.get(name) for name in ("s8", "u8", "depthwise", "side-input", "3d"))
    assert {name.split("/")[1] for name in backend["variants"]} == {"given", "nchw", "nhwc", "any"}
    assert any("backward" in step for step in backend["on_its_behalf"])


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
