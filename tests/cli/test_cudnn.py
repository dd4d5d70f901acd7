"""cuDNN as far as it goes without a GPU. CTest adds this file only where the plugin is built."""

import os
import re
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest
from conftest import BUILD, DATA, SOURCE, execute, fuzz, run, summary

DOUBLE = f"plugin:{BUILD}/libconvcheck_cudnn_double.so"
PLAN = ["--backend", "cudnn-plan"]
WAIVERS = SOURCE / "corpus" / "cudnn-9.19.waivers"


def test_planning_is_never_a_pass():
    text = run("replay", DATA / "two_groups.hlo", "--backend", "cudnn-plan", "--out", "out")
    assert text.endswith("they were only planned, and no value was checked\n")
    assert summary()["verdict"] == "PLANNED" and len(summary()["backends"][0]["variants"]) > 5


@pytest.fixture
def crashes():
    if not re.search(r"9\.(19|29)\.", run("backends", *PLAN)):
        pytest.skip("the crash is known in cuDNN 9.19 and 9.29")


@pytest.mark.large
def test_the_planners_crash_is_found_reduced_and_waived_on_request(crashes):
    fuzz(
        *PLAN, "--variant", "x4:eng0", "--only", "type=s8 groups>1", "--jobs", 2, cases=250, code=1
    )
    findings = summary()["findings"]
    assert len({f["cause"] for f in findings}) == 1
    assert all(f["message"].startswith("SIGFPE") and f["input_elements"] <= 32 for f in findings)
    path = Path("out") / findings[0]["file"]
    assert "WAIVED" in run(
        "replay", path, DATA / "two_groups.hlo", "--waivers", WAIVERS, "--backend", "cudnn-plan"
    )


def test_the_execution_path_on_the_double_of_the_device():
    fuzz("--backend", DOUBLE, "--backend", f"group-converter+{DOUBLE}", "--jobs", 2, cases=150)
    for backend in summary()["backends"]:
        assert "test-double-not-cudnn" in backend["name"] and backend["cases"]["pass"] > 100


def test_on_the_double_each_modern_feature_is_in_the_call_and_right():
    fuzz("--backend", DOUBLE, cases=1500)
    (backend,) = summary()["backends"]
    native = {engine: set(features) for engine, features in backend["variant_features"].items()}
    assert native["generic fusion eng0"] >= {
        *["f8e4m3fn", "f8e5m2", "s8", "scale", "side-input", "add", "multiply"],
        *["silu", "gelu", "gelu-tanh", "leaky-relu", "prelu", "clip", "transposed", "view"],
        *["hard-swish", "hard-sigmoid", "dynamic-shapes"],
    }
    assert "bias-gradient" in native["backward filter eng0"]
    assert "bias" in native["backward input eng0"]
    for engine in ("forward", "fused", "backward input", "backward filter"):
        assert native[f"{engine} eng0"] >= {"view", "reused-plan"}
    assert "pass" in backend["variants"]["unfused:eng0"] and not backend["unsupported"]


@pytest.mark.parametrize(
    "fault, code, message",
    [
        ("overrun", 1, "memory damage: wrote past"),
        ("sticky", 1, "error:"),
        ("out-of-memory", 77, "out of device memory"),
    ],
)
def test_device_faults(fault, code, message):
    flags = ["--backend", DOUBLE, "--option", f"double-fault={fault}"]
    assert message in run("replay", DATA / "two_groups.hlo", *flags, code=code)


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    path = tmp_path_factory.mktemp("bundle") / "bundle.tar.gz"
    execute(SOURCE / "gpu" / "make-bundle.sh", BUILD, path, "--cases", 10)
    return path


@pytest.mark.large
def test_the_bundle_runs_elsewhere_as_far_as_planning(bundle):
    with tarfile.open(bundle) as archive:
        assert sum(member.size for member in archive) < 50e6
    shutil.unpack_archive(bundle, "some place")
    root = Path("some place/convcheck-gpu").resolve()
    libraries = execute("ldd", root / "bin/convcheck", env={"LD_LIBRARY_PATH": str(root / "lib")})
    assert all(str(root) in line for line in libraries.splitlines() if "absl" in line)
    if "cudnn is available" in run("backends"):
        pytest.skip("with a GPU, run.sh is the real thing")
    execute(root / "run.sh", "results", 2, code=77, env=os.environ)
    assert summary("results/plan")["verdict"] == "PLANNED"
    with tarfile.open("results.tar.gz") as archive:
        assert "results/plan/summary.json" in archive.getnames()
    assert "holds an earlier run" in execute(root / "run.sh", "results", code=2)
    text = execute(root / "run.sh", "--require-gpu", "none", code=77)
    assert re.search("no NVIDIA (driver|GPU)", text) and not Path("none/plan").exists()


@pytest.mark.large
def test_the_bundle_runs_every_step_on_the_double_of_the_device(bundle):
    shutil.unpack_archive(bundle)
    shutil.copy(BUILD / "libconvcheck_cudnn_double.so", "convcheck-gpu/bin/libconvcheck_cudnn.so")
    # The double's loops take seconds on an enlarged case, and the step has a time limit.
    for path in Path("convcheck-gpu/cover").glob("*.hlo"):
        if re.search(r"\[[\d,]*\d{3}[\d,]*\]\S* convolution\(", path.read_text()):
            path.unlink()
    done = subprocess.run(
        ["convcheck-gpu/run.sh", "--require-gpu", "results", "3"],
        env={**os.environ, "CONVCHECK_PYTHON": "false"},
        capture_output=True,
        text=True,
    )
    # The double is not cuDNN, so a GPU test fails on its name. The other steps go on.
    assert done.returncode == 1 and "test-EveryVariantIsRight (exit code 1)" in done.stdout
    assert "test-GenericGraphsAreRight (exit code 0)" in done.stdout
    assert re.search(r"engines +\d+ reached, of \d+", done.stdout)
    for step in ("cover", "campaign", "converted"):
        assert summary(f"results/{step}")["verdict"] == "PASS"


def test_the_cover_reaches_the_variants_of_all_its_candidates():
    text = run("cover", "--cases", 150, "--jobs", 2, "--out", "cover")
    chosen, engines = map(int, re.search(r"wrote (\d+) cases.* of (\d+) engines", text).groups())
    assert 10 < chosen < 150
    run("replay", "cover", "--backend", "cudnn-plan", "--out", "out")
    assert len(summary()["backends"][0]["engines"]) == engines
    assert "is not empty" in run("cover", "--out", "cover", code=2)


def test_each_card_plans_its_own_variants():
    listings = {
        run("backends", DATA / "two_groups.hlo", *PLAN, "--option", f"card={card}").split("\n", 1)[
            1
        ]
        for card in ("a100", "h100", "b200")
    }
    assert len(listings) == 3


def test_a_crash_in_one_engine_leaves_the_others_checked_and_is_not_reduced_if_known(crashes):
    crash = SOURCE / "corpus" / "cudnn" / "int8x4-planner-sigfpe.hlo"
    fuzz(*PLAN, "--from", crash, "--waivers", WAIVERS, cases=3)
    variants = summary()["backends"][0]["variants"]
    assert "crash" in variants["x4:eng0"] and "planned" in variants["eng0"]
    assert not summary()["findings"][0]["reduced"]
