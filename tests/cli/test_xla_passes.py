"""XLA's own passes, checked by value. Only dumps can be read without JAX."""

import json
import os
import re
import shutil
import subprocess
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

PYTHON = os.environ.get("CONVCHECK_PYTHON", "python3")
CORPUS = SOURCE / "corpus" / "xla-passes"
WAIVERS = ["--waivers", SOURCE / "corpus" / "xla-passes.waivers"]
CONVERTER = ["--option", "stop-after=convolution-group-converter"]
H100 = ["--backend", "xla-passes:h100"]


def version_of(target):
    found = subprocess.run(
        [PROGRAM, "backends", "--backend", f"xla-passes:{target}"], capture_output=True, text=True
    )
    require(found.returncode == 0, f"JAX that compiles for {target}")
    return re.search(r"\d+\.\d+\.\d+", found.stdout)[0]


@pytest.fixture(scope="module")
def jax():
    return version_of("cpu")


@pytest.fixture(scope="module")
def plugin():
    return version_of("h100")


def copy_dump(name, old="", new=""):
    """Returns the path of the optimized module, with its first `old` replaced."""
    shutil.copy(DATA / "dumps" / f"{name}.before_optimizations.txt", ".")
    after = Path(f"{name}.cpu_after_optimizations.txt")
    text = (DATA / "dumps" / after).read_text()
    assert old in text
    after.write_text(text.replace(old, new, 1))
    return after


@pytest.mark.parametrize(
    "name, old, new",
    [
        ("residual_block", " maximum(", " minimum("),
        ("mobile_block_grad", "pad=0_1x0_1", "pad=1_0x0_1"),
        ("grouped_bf16_grad", "pad=1_1x1_1", "pad=2_0x1_1"),
        ("int8", "dim_labels=b01f_01io", "dim_labels=b01f_10io"),
    ],
)
def test_a_users_dump_passes_until_it_is_made_wrong(name, old, new):
    assert "passes on xla-dump" in run("replay", copy_dump(name))
    assert "wrong result" in run("replay", copy_dump(name, old, new), code=1)


def test_a_dump_needs_the_module_before_the_passes_and_leaves_it_alone():
    after, before = copy_dump("int8"), Path("int8.before_optimizations.txt")
    assert "would overwrite" in run("reduce", after, "--output", before, code=2)
    before.unlink()
    assert f"{before}: No such file" in run("replay", after, code=2)


def test_a_dump_that_cannot_be_evaluated_is_no_pass():
    text = run("replay", copy_dump("residual_block", " maximum(", " atan2("), code=77)
    assert "cannot evaluate atan2" in text
    assert "cannot evaluate while" in run("replay", copy_dump("scan_causal"), code=2)


def test_an_unknown_target_or_pass_lists_the_known_ones(jax):
    case = DATA / "two_groups.hlo"
    assert "cpu, a100, h100, b200" in run("replay", case, "--backend", "xla-passes:v100", code=2)
    text = run("replay", case, "--backend", "xla-passes:cpu", "--option", "stop-after=x", code=2)
    assert "convolution-group-converter" in text


def test_without_the_cuda_plugin_it_says_what_to_install(jax, monkeypatch):
    Path("jax_plugins.py").write_text("__path__ = []")
    monkeypatch.setenv("PYTHONPATH", str(Path.cwd()))
    text = run("replay", DATA / "two_groups.hlo", *H100, code=77)
    assert f"pip install --no-deps jax-cuda13-plugin=={jax}" in text


def root_of(module):
    """The opcodes of the root and of its operands."""
    opcodes = dict(re.findall(r"(\S+) = \S+ ([\w-]+)\(", module[module.index("ENTRY") :]))
    opcode, operands = re.findall(r"ROOT \S+ = \S+ ([\w-]+)\((.*?)\)", module)[-1]
    return f"{opcode}({', '.join(opcodes[name] for name in operands.split(', '))})"


@pytest.mark.parametrize(
    "name, theirs, ours",
    [
        ("depthwise", "convolution(parameter, select)", "convolution(copy, select)"),
        ("two_groups", "reshape(convolution)", "concatenate(convolution, convolution)"),
        ("batch_groups", "convert(reduce-window)", "convert(reduce-window)"),
    ],
)
def test_the_structure_of_xlas_group_converter_beside_ours(jax, name, theirs, ours):
    # The CPU pipeline leaves feature groups of f32 alone.
    Path("case.hlo").write_text((DATA / f"{name}.hlo").read_text().replace("f32", "f64"))
    assert root_of(run("rewrite", "case.hlo", "--pass", "xla-passes:cpu", *CONVERTER)) == theirs
    assert root_of(run("rewrite", "case.hlo", "--pass", "group-converter")) == ours


@pytest.mark.large
def test_xlas_group_converter_is_fuzzed_by_itself(jax):
    fuzz("--backend", "xla-passes:cpu", *CONVERTER, *WAIVERS, "--jobs", 2)
    (backend,) = summary()["backends"]
    assert backend["cases"]["pass"] > 15
    assert "convolution-group-converter does not change the module" in backend["unsupported"]


@pytest.mark.parametrize("target", ["a100", "h100", "b200"])
def test_each_card_compiles_to_cudnn_calls(plugin, target):
    case = DATA / "two_groups.hlo"
    assert "__cudnn$convForward" in run("rewrite", case, "--pass", f"xla-passes:{target}")
    assert "passes on" in run("replay", case, "--backend", f"xla-passes:{target}")


def test_xlas_calls_reach_the_planner_and_the_engines(plugin):
    require((BUILD / "libconvcheck_cudnn.so").exists(), "cuDNN")
    case = DATA / "two_groups.hlo"
    run("replay", case, "--backend", "xla-passes:h100+cudnn-plan", "--out", "out")
    variants = summary()["backends"][0]["variants"]
    assert "pass" in variants["evaluator"] and "planned" in variants["eng0"]
    double = ["--backend", f"xla-passes:h100+plugin:{BUILD}/libconvcheck_cudnn_double.so"]
    assert "passes on" in run("replay", case, *double)
    assert "memory damage" in run("replay", case, *double, "--option=double-fault=overrun", code=1)


@pytest.mark.parametrize(
    "name, at_fault, after",
    [
        ("fused-rewriter-drops-s8-narrowing", "cudnn-fused-convolution-rewriter", True),
        ("4d-filter-gradient-sigabrt", "code-generation", False),
    ],
)
def test_a_finding_names_its_pass_and_its_script_needs_no_gpu(plugin, name, at_fault, after):
    text = run("replay", CORPUS / f"{name}.hlo", "--out", "out", code=1)
    finding, path = only_finding()
    assert finding["pass"] == at_fault and f"in pass {at_fault}" in text
    assert "// before: ENTRY" in path.read_text()
    assert ("// after: ENTRY" in path.read_text()) == after
    run("export", path, "--format", "jax", "--output", "bug.py")
    printed = execute(PYTHON, "bug.py", code=1 if after else -6)
    assert ("AssertionError" if after else "Check failed") in printed


def test_the_script_of_a_right_case_passes(plugin):
    text = (CORPUS / "fused-rewriter-drops-s8-narrowing.hlo").read_text()
    Path("small.hlo").write_text(re.sub(r"(input [01]: values).*", r"\1 1 2 3 4", text))
    assert "passes on" in run("replay", "small.hlo")
    run("export", "small.hlo", "--format", "jax", "--output", "fine.py")
    assert "__cudnn$conv" in execute(PYTHON, "fine.py")


@pytest.mark.large
def test_a_users_gpu_dump_names_the_pass_and_is_reduced(plugin):
    module = """HloModule m
    ENTRY main {
      x = s8[2,4,5] parameter(0)
      w = s8[4,4,2] parameter(1)
      y = s8[2,4,4] convolution(x, w), window={size=2}, dim_labels=bf0_oi0->bf0
      ROOT z = f32[2,4,4] convert(y)
    }"""
    script = "import sys, xla_compile as x; x.optimize(sys.argv[1], x.open_target('h100'), 'dump')"
    environment = {**os.environ, "PYTHONPATH": str(BUILD), "JAX_PLATFORMS": "cpu"}
    execute(PYTHON, "-B", "-c", script, module, env=environment)
    (dump,) = Path("dump").glob("*gpu_after_optimizations.txt")
    assert "in pass cudnn-fused-convolution-rewriter" in run("replay", dump, code=1)
    text = run("reduce", dump, "--output", "small.hlo", code=1)
    assert int(re.search(r"reduced from 72 to (\d+) input elements", text)[1]) <= 12
    assert "reproduced" in run("replay", "small.hlo", code=1)


SAMPLING = """
import json, sys
import xla_passes_worker as passes

compiler = passes.Compiler("h100")
sampler = passes.Sampler(compiler)
compile_really = compiler.compile
for request in json.loads(sys.argv[1]):
    generated = []
    def compile_noting(**arguments):
        generated.append(not arguments.get("stop_early"))
        return compile_really(**arguments)
    compiler.compile = compile_noting
    print("answered", sampler.answer({"id": 0, **request})["status"], any(generated))
"""


@pytest.mark.large
def test_a_fuzz_job_generates_code_for_what_is_new_and_for_what_has_crashed(plugin):
    def request(batch, last="tanh", sample=True):
        module = f"""HloModule m
        ENTRY main {{
          x = f32[{batch},4,5] parameter(0)
          w = f32[4,4,2] parameter(1)
          y = f32[{batch},4,4] convolution(x, w), window={{size=2}}, dim_labels=bf0_oi0->bf0
          ROOT z = f32[{batch},4,4] {last}(y)
        }}"""
        return {"hlo": module, "sample": sample}

    crash = {"hlo": (CORPUS / "4d-filter-gradient-sigabrt.hlo").read_text(), "sample": True}
    can_stop = not plugin.startswith("0.10.")
    steps = [
        (request(2), "ok True"),
        (request(3), f"ok {not can_stop}"),
        (request(3, sample=False), "ok True"),
        (request(3, "exponential"), "ok True"),
        (crash, "crash True"),
        (crash, "crash True"),
    ]
    environment = {**os.environ, "PYTHONPATH": f"{BUILD}:{BUILD}/python"}
    requests = json.dumps([step for step, _ in steps])
    printed = execute(PYTHON, "-B", "-c", SAMPLING, requests, env=environment)
    assert re.findall("answered (.*)", printed) == [expected for _, expected in steps]
