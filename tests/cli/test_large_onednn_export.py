"""The exported oneDNN program, built against the library that the oneDNN plugin was built with."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from conftest import BUILD, PROGRAM, SOURCE, execute, require, run
from onednn_cases import onednn_cases, onednn_log
from test_export import LOOSE, case, dot, exported
from test_onednn import F32, FORWARD, module, stray

PLUGIN = Path(os.environ.get("CONVCHECK_ONEDNN_PLUGIN", BUILD / "libconvcheck_onednn.so"))
CORPUS = SOURCE / "corpus" / "onednn"
SHOWN = {
    "wrong result": (1, "elements are wrong"),
    "memory damage": (1, "oneDNN wrote"),
    "error": (1, "could not create"),
    "crash": (-11, "running"),
    "hang": (124, "running"),
}


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    """A function that exports a case, builds the program as its comment says, and names it."""
    require(PLUGIN.exists(), "oneDNN")
    cache = (PLUGIN.parent / "CMakeCache.txt").read_text()
    include, library = (
        re.search(rf"^ONEDNN_{name}:\w+=(.*)", cache, re.M)[1]
        for name in ("INCLUDE_DIR", "LIBRARY")
    )
    compiler = ["g++", "-std=c++17", "-fopenmp", "-Wall", "-Werror"]
    if include != "/usr/include":
        compiler += ["-isystem", include]
    header = tmp_path_factory.mktemp("precompiled") / "dnnl.h"  # It halves the time.
    header.write_text("#include <cmath>\n#include <oneapi/dnnl/dnnl.hpp>\n")
    execute(*compiler, "-x", "c++-header", header)
    link = [library, f"-Wl,-rpath,{Path(library).parent}", "-Wl,--allow-shlib-undefined"]

    def program(path, *flags, edit=lambda text: text):
        run("export", path, "--format", "onednn", "--output", "bug.cc", *flags)
        Path("bug.cc").write_text(edit(Path("bug.cc").read_text()))
        execute(*compiler, "-include", header, "bug.cc", *link, "-o", "bug")
        return "./bug"

    return program


def attempt(*command):
    return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def test_each_kept_fault_does_what_it_does_in_convcheck(build):
    replayed = attempt(PROGRAM, "replay", CORPUS, "--timeout", "10s").stdout
    verdicts = dict(re.findall(r"([\w-]+\.hlo): (\w+)", replayed))
    assert set(verdicts) == {path.name for path in CORPUS.glob("*.hlo")}
    assert verdicts["sse41-sum-with-unaligned-bias-sigsegv.hlo"] == "reproduced"
    for name, verdict in verdicts.items():
        text = (CORPUS / name).read_text()
        outcome = re.search("// outcome: (.*)", text)[1]
        if "// message: read " in text:  # The program's guard pages have no handler.
            outcome = "crash"
        shown = SHOWN[outcome]
        # Where convcheck lacks the variant, a lower instruction set may still have the fault.
        known = {"reproduced": [shown], "passes": [(0, "OK")], "fails": SHOWN.values()}
        allowed = known.get(verdict, [shown, (77, "SKIP")])
        if verdict == "reproduced" and "into a gap" in text:  # A NaN there can look like poison.
            allowed = [shown, SHOWN["wrong result"]]
        done = attempt(*["timeout", "10"] * (outcome == "hang"), build(CORPUS / name))
        assert any(done.returncode == code and words in done.stdout for code, words in allowed), (
            name,
            done.stdout,
        )


@pytest.mark.parametrize(("side", "inside", "outside"), [("after", 319, 320), ("before", 0, -1)])
def test_a_read_of_a_guard_page_crashes(build, side, inside, outside, monkeypatch):
    path = module(*F32, FORWARD, conditions=f"runs=1 guard-page-{side}")
    program = build(path, "--variant", "sse41/given/x64:gemm:jit")
    stray(inside, monkeypatch)
    assert "OK" in execute(program)
    monkeypatch.setenv("STRAY_OFFSET", str(outside))
    execute(program, code=-11)


def test_an_argument_chooses_another_implementation(build):
    program = build(CORPUS / "sse41-sum-with-unaligned-bias-sigsegv.hlo")
    offered = execute(program, "none", code=77).split("try one of:")[1].split()
    assert "jit:sse41" in offered and "OK" in execute(program, offered[-1])
    assert "first choice is jit:sse41" in execute(program, "", code=-11)


def test_right_values_without_the_recorded_instruction_set_are_no_pass(build):
    if "amx_tile" in Path("/proc/cpuinfo").read_text():
        pytest.skip("this CPU has every set")
    flags = ["--variant", "avx512_core_amx/given/ref:any"]
    assert "this CPU lacks" in execute(build(SOURCE / "tests/data/two_groups.hlo", *flags), code=77)


def test_a_forced_variant_is_held_to_its_own_contract(build):
    full_range = "integers seed=1 limit=127 thinning=1"
    path = case(*dot("s8[4,16]", "s8[16,16]", "s32[4,16]"), notes=[], data=full_range)
    listed = run("backends", path, "--backend", "onednn")
    weaker = re.findall(r"^  (\S+) +\w+ \[.*even kernels", listed, re.M)
    assert "even kernels" in exported(path, "onednn", "--variant", weaker[0])
    assert "OK" in execute(build(path, "--variant", weaker[0]))
    strict = build(path, "--variant", weaker[0], "--contract", "default")
    assert "elements are wrong" in execute(strict, code=1)


def test_zeros_fail_a_contract_that_accepts_each_of_them(build):
    path = case(*dot("f32[4,9]", "f32[9,4]"), notes=[LOOSE])
    assert "OK" in execute(build(path))
    zeros = build(path, edit=lambda text: text.replace("return got;", "return Values(16);"))
    assert "no nearer the truth than zeros" in execute(zeros, code=1)


def test_generated_cases_pass_and_a_changed_expectation_fails(build):
    """Takes each case whose program has something that none before it had."""
    run("generate", "--seed", 5, "--cases", 150, "--max-elements", 6000, "--out", "cases")
    marks = r"backward_\w+|append_sum|dt::u8|misalignment=|Read\(|low\[i\]|backwards\("
    seen = set()
    for path in sorted(Path("cases").iterdir()):
        if attempt(PROGRAM, "export", path, "--format", "onednn", "--output", "a.cc").returncode:
            continue
        text = Path("a.cc").read_text()
        found = set(re.findall(marks, text))
        if found <= seen or "f16" in text or "Fp8" in text:  # Not every CPU has those.
            continue
        # The reference, as the others have faults, and weaker contracts.
        listed = run("backends", path, "--backend", "onednn")
        references = re.findall(r"^  (\S+/ref\w*:any) +pass", listed, re.M)
        if references:
            assert "OK" in execute(build(path, "--variant", references[0])), path
            seen |= found
    assert len(seen) >= 7, seen

    def spoil(text):
        return re.sub(r"(Values expected = \{)[^,}]*", r"\g<1>12345", text)

    printed = execute(build(SOURCE / "tests/data/two_groups.hlo", edit=spoil), code=1)
    assert "expected 12345" in printed and "FAIL: 1 of" in printed


def test_the_program_passes_on_the_very_problem_that_the_plugin_runs(build):
    """Takes each case that needs a part of the API which none before it needed."""
    marks = r"deconvolution_f|DIFF_BIAS\] =|append_prelu|_vector|\w+\.As\(wanted\(DNNL_ARG_ATTR"
    marks += r"|\w_zero\.|integer_bias|set_scales_mask|a gap of|Fp8"
    seen = set()
    for index, path in enumerate(onednn_cases(6)):
        text = attempt(PROGRAM, "export", path, "--format", "onednn", "--output", "a.cc")
        found = set() if text.returncode else set(re.findall(marks, Path("a.cc").read_text()))
        if found <= seen:
            continue
        listed = attempt(PROGRAM, "backends", path, "--backend", "onednn").stdout
        # Those under the default contract, or else the reference, whose own is barely weaker.
        right = re.findall(r"^  (\S+) +pass$", listed, re.M)
        right = right or re.findall(r"^  (\S+/ref\w*:any) +pass", listed, re.M)
        if not right:
            continue
        flags = ["--variant", right[index % len(right)]]
        program = build(path, *flags)
        assert "OK" in execute(program), path
        plugin = [PROGRAM, "eval", path, "--backend", "onednn", "--output", "y.npy", *flags]
        assert onednn_log(program) == onednn_log(*plugin) is not None, path
        seen |= found
    assert len(seen) >= 11, seen
