"""cuDNN as far as it goes without a GPU. CTest adds this file only where the plugin is built."""

import os
import shutil
import tarfile
from pathlib import Path

import pytest
from conftest import BUILD, DATA, SOURCE, execute, fuzz, run, summary

DOUBLE = f"plugin:{BUILD}/libconvcheck_cudnn_double.so"
WAIVERS = SOURCE / "corpus" / "cudnn-9.19.waivers"


def test_planning_is_never_a_pass():
    text = run("replay", DATA / "two_groups.hlo", "--backend", "cudnn-plan", "--out", "out")
    assert text.endswith("they were only planned, and no value was checked\n")
    assert summary()["verdict"] == "PLANNED" and len(summary()["backends"][0]["variants"]) > 5


def test_the_planners_crash_is_found_reduced_and_waived_on_request():
    if "9.19." not in run("backends", "--backend", "cudnn-plan"):
        pytest.skip("the crash is known in cuDNN 9.19")
    fuzz("--backend", "cudnn-plan", "--variant", "x4:eng0", "--jobs", 2, cases=3000, code=1)
    findings = summary()["findings"]
    assert len(findings) in (1, 2), "feature groups, and batch groups lowered to them"
    assert all(f["message"].startswith("SIGFPE") and f["input_elements"] <= 32 for f in findings)
    path = Path("out") / findings[0]["file"]
    assert "WAIVED" in run(
        "replay", path, DATA / "two_groups.hlo", "--waivers", WAIVERS, "--backend", "cudnn-plan"
    )


def test_the_execution_path_on_the_double_of_the_device():
    fuzz("--backend", DOUBLE, "--backend", f"group-converter+{DOUBLE}", "--jobs", 2, cases=150)
    for backend in summary()["backends"]:
        assert "test-double-not-cudnn" in backend["name"] and backend["cases"]["pass"] > 100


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


def test_the_bundle_runs_elsewhere_as_far_as_planning():
    execute(SOURCE / "gpu" / "make-bundle.sh", BUILD, "bundle.tar.gz")
    with tarfile.open("bundle.tar.gz") as bundle:
        assert sum(member.size for member in bundle) < 50e6
    shutil.unpack_archive("bundle.tar.gz", "some place")
    root = Path("some place/convcheck-gpu").resolve()
    libraries = execute("ldd", root / "bin/convcheck", env={"LD_LIBRARY_PATH": str(root / "lib")})
    assert all(str(root) in line for line in libraries.splitlines() if "absl" in line)
    if "cudnn is available" in run("backends"):
        pytest.skip("with a GPU, run.sh is the real thing")
    execute(root / "run.sh", "results", 2, code=77, env=os.environ)
    assert summary("results/plan")["verdict"] == "PLANNED"
