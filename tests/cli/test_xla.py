"""Real XLA, through the Python in $CONVCHECK_PYTHON."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import DATA, SOURCE, execute, fuzz, require, run, summary, zoo

PYTHON = os.environ.get("CONVCHECK_PYTHON", "python3")
XLA = ["--backend", "xla"]
PASSES = [
    "group-converter",
    *(f"group-converter:{name}" for name in ("F1", "F2", "F3", "F4", "F5", "B1", "B2")),
    "lowering",
    "lowering:minimal",
]
CONVOLUTION = """HloModule m
ENTRY main {{
  x = {} parameter(0)
  w = {} parameter(1)
  ROOT y = {} convolution(x, w), window={{size=2}}, dim_labels=bf0_oi0->bf0
}}
"""


@pytest.fixture(scope="module")
def jax():
    found = subprocess.run([PYTHON, "-c", "import jaxlib"], capture_output=True).returncode == 0
    require(found, "JAX")


def parse_with_xla(files, code=0):
    script = "import sys, xla_worker\nfor p in sys.argv[1:]: xla_worker.parse(open(p).read())"
    environment = {**os.environ, "PYTHONPATH": f"{SOURCE}/backends:{SOURCE}/python"}
    return execute(PYTHON, "-B", "-c", script, *files, env=environment, code=code)


def rewritten_cases(cases):
    """Up to ten modules that each pass changed."""
    for name in PASSES:
        changed = 0
        for case, text in cases.items():
            if changed == 10 or (":F" in name and "feature_group_count" not in text):
                continue
            if ":B" in name and "batch_group_count" not in text:
                continue
            printed = run("rewrite", case, "--pass", name)
            module = printed[printed.index("HloModule") :]
            if module not in text:
                changed += 1
                path = Path(f"{case.stem}-{name}.hlo")
                path.write_text(module)
                yield path
        assert changed > 0, name


@pytest.mark.large
def test_xla_parses_what_we_print(jax):
    run("generate", "--seed", 1, "--cases", 300, "--out", "cases")
    cases = {path: path.read_text() for path in sorted(Path("cases").iterdir())}
    findings = []
    for fault in ("always-wrong", "segfault"):
        fuzz(*zoo(fault), out=fault, code=1)
        findings += [Path(fault) / finding["file"] for finding in summary(fault)["findings"]]
    kept = [*(SOURCE / "corpus").rglob("*.hlo"), *DATA.rglob("*.hlo")]
    parse_with_xla([*cases, *rewritten_cases(cases), *findings, *kept])

    Path("bad.hlo").write_text(
        CONVOLUTION.format("f32[1]", "f32[1]", "f32[1]").replace("size", "s")
    )
    assert "Syntax error" in parse_with_xla(["bad.hlo"], code=1)


def test_xla_passes_groups_and_operands_of_two_types(jax):
    Path("bytes.hlo").write_text(CONVOLUTION.format("u8[2,3,4]", "s8[5,3,2]", "s32[2,5,3]"))
    Path("halves.hlo").write_text(CONVOLUTION.format("f16[2,3,4]", "bf16[5,3,2]", "f32[2,5,3]"))
    files = [DATA / "depthwise.hlo", DATA / "two_groups.hlo", "bytes.hlo", "halves.hlo"]
    assert run("replay", *files, *XLA).count("passes on xla") == 4


def test_layouts_and_flags_reach_xla_and_the_flags_are_recorded(jax, monkeypatch):
    shapes = ["f32[2,3,4]{0,1,2}", "f32[5,3,2]{1,0,2}", "f32[2,5,3]{0,2,1}"]
    Path("layouts.hlo").write_text(CONVOLUTION.format(*shapes))
    monkeypatch.setenv("XLA_FLAGS", "--xla_dump_to=dump --xla_dump_hlo_module_re=^m$")
    assert "passes on xla" in run("replay", "layouts.hlo", *XLA)
    # One compilation serves all kinds of data.
    (compiled,) = Path("dump").glob("*after_optimizations.txt")
    assert "entry_computation_layout={{({}, {})->{}}}".format(*shapes) in compiled.read_text()

    # A rewrite that negates the result makes a finding on any XLA.
    negate = "sed -e s/ROOT// -e '/convolution/a ROOT n = f32[2,5,3] negate(y)'"
    run("replay", "layouts.hlo", "--backend", f"rewrite:{negate}+xla", "--out", "out", code=1)
    assert "// flags: XLA_FLAGS='--xla_dump_to=dump" in summary()["findings"][0]["reproducer"]


def test_inputs_of_each_width_are_placed_in_their_layouts(jax):
    files = []
    for x, w, y in (("s8", "s4", "s32"), ("f8e5m2", "bf16", "f32"), ("f64", "f64", "f64")):
        shapes = [f"{x}[2,3,5]{{1,0,2}}", f"{w}[7,3,2]{{0,2,1}}", f"{y}[2,7,4]"]
        files.append(Path(f"{x}.hlo"))
        files[-1].write_text(CONVOLUTION.format(*shapes))
    assert run("replay", *files, *XLA).count("passes on xla") == len(files)


def test_without_jax_it_says_how_to_get_it(monkeypatch):
    Path("jax.py").write_text("raise ImportError('hidden by the test')")
    monkeypatch.setenv("PYTHONPATH", str(Path.cwd()))
    monkeypatch.setenv("CONVCHECK_PYTHON", sys.executable)
    text = run("replay", DATA / "two_groups.hlo", *XLA, code=77)
    assert f"{sys.executable} has no JAX" in text and "pip install jax" in text
