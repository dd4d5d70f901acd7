"""convcheck.worker, and what the libraries' backends do without their libraries."""

import io
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from conftest import DATA, SOURCE, fuzz, require, run, summary

PYTHON = os.environ.get("CONVCHECK_PYTHON", "python3")
LIBRARIES = ["torch", "onnxruntime", "openvino", "iree", "litert"]


def example(*edits):
    source = (SOURCE / "examples" / "worker" / "worker.py").read_text()
    for old, new in edits:
        assert old in source
        source = source.replace(old, new)
    Path("mine.py").write_text(source)
    return ["--backend", f"exec:{sys.executable} -B mine.py"]


def test_the_example_passes_with_views_and_whatever_it_prints():
    noise = 'print("{}", flush=True); os.write(1, b"from C\\n")\n'
    backend = example(
        ("from convcheck import worker\n", f"from convcheck import worker\nimport os\n{noise}"),
        ("    x = np.pad", f"    {noise}    x = np.pad"),
        ('"channel-scale"]', '"channel-scale", "views"]'),
    )
    fuzz(*backend, cases=200)
    assert summary()["backends"][0]["cases"]["pass"] > 40


@pytest.mark.parametrize(
    "contract",
    [{"flags": ["saturating-pairs", "exact-on-even-kernel-only"]}, {"max_exact_kernel": 63}],
)
def test_limits_on_integers_do_not_excuse_a_float_call_on_converted_integers(contract):
    Path("case.hlo").write_text("""// convcheck reproducer 1
    // input 0: integers seed=1 limit=127 thinning=1
    // input 1: integers seed=2 limit=127 thinning=1
    HloModule m
    ENTRY main {
      a = s8[1,8,4] parameter(0)
      b = s8[3,1,4] parameter(1)
      x = f32[1,8,4] convert(a)
      w = f32[3,1,4] convert(b)
      ROOT y = f32[1,8,3] convolution(x, w), window={size=1}, dim_labels=b0f_o0i->b0f
    }""")
    declared = ("    layouts=", f"    contract={contract},\n    layouts=")
    assert "passes on" in run("replay", "case.hlo", *example(declared))
    wrong = example(declared, ("return y.astype", "return (y + 1).astype"))
    assert "24 of 24 elements" in run("replay", "case.hlo", *wrong, code=1)


def test_by_default_small_tensors_travel_inline_and_large_ones_in_files():
    notes = (
        "import json, sys\n"
        "def noted(lines):\n"
        "    for line in lines:\n"
        "        with open('requests', 'a') as log: print(*json.loads(line), file=log)\n"
        "        yield line\n"
        "sys.stdin = noted(sys.stdin)\n"
    )
    backend = example(('    transport="inline",\n', ""), ("def compute", f"{notes}def compute"))
    for width, used, unused in ((4, "input_data", "inputs"), (20000, "inputs", "input_data")):
        Path("case.hlo").write_text(f"""HloModule m
        ENTRY main {{
          x = f32[1,2,{width}] parameter(0)
          w = f32[2,2,1] parameter(1)
          ROOT y = f32[1,2,{width}] convolution(x, w), window={{size=1}}, dim_labels=bf0_oi0->bf0
        }}""")
        Path("requests").write_text("")
        assert "passes on" in run("replay", "case.hlo", *backend)
        keys = Path("requests").read_text().split()
        assert used in keys and unused not in keys


def test_the_helpers_npy_agrees_with_numpys(monkeypatch):
    monkeypatch.syspath_prepend(SOURCE / "python")
    from convcheck import npy

    for name, dtype in (("pred", "?"), ("u8", "u1"), ("f16", "f2"), ("s32", "i4"), ("f64", "f8")):
        block = np.arange(24).reshape(2, 3, 4).astype(dtype)
        for array in (
            block,
            block.T,
            block[:, ::2],
            block[:, :0],
            block[0, 0],
            block[1, 1, 1, ...],
        ):
            saved = io.BytesIO()
            np.save(saved, array.copy())
            read = npy.read(io.BytesIO(saved.getvalue()), name)
            assert read.flags.writeable and read.flags.owndata
            for got in (read, np.load(io.BytesIO(b"".join(npy.encode(array))))):
                np.testing.assert_array_equal(got, array, strict=True)


@pytest.mark.parametrize(
    ("result", "code", "message"),
    [
        ("y", 1, "it holds f64["),
        ("None", 1, "the worker's function returned"),
        ("1 / 0", 1, "ZeroDivisionError: division by zero"),
        ("decline()", 77, "no such engine"),
    ],
)
def test_what_goes_wrong_in_the_function_is_named(result, code, message):
    decline = 'def decline():\n    raise NotImplementedError("no such engine")\n\n\ndef compute'
    backend = example(("y.astype(conv.result_dtype)", result), ("def compute", decline))
    done = run("replay", DATA / "two_groups.hlo", *backend, code=code)
    assert message in done


LOSES_ITS_DEVICE = """
illegal = []

def check():
    if illegal:
        raise RuntimeError("illegal access")

def compute(conv):
    if conv.groups == 2:
        illegal.append(conv)
    check()
    return right(conv)

worker.serve(
    compute,
    check_device=check,
"""


def test_what_the_function_prints_before_a_crash_is_kept(monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    crash = '    import os; print("Check failed: cache is full"); os.abort()\n    x = np.pad'
    text = run("replay", DATA / "two_groups.hlo", *example(("    x = np.pad", crash)), code=1)
    assert "cache is full" in text


def test_an_error_that_outlives_its_case_is_not_blamed_on_the_next():
    backend = example(
        ("def compute", "def right"), ("worker.serve(\n    compute,\n", LOSES_ITS_DEVICE)
    )
    Path("a.hlo").write_text((DATA / "two_groups.hlo").read_text())
    one_group = Path("a.hlo").read_text().replace("f32[1,2,4]", "f32[1,2,2]")
    Path("b.hlo").write_text(one_group.replace("count=2", "count=1"))
    run("replay", "a.hlo", "b.hlo", *backend, "--out", "out", code=1)
    assert summary()["backends"][0]["cases"] == {"error": 1, "pass": 1}


def test_variants_and_their_contracts_may_depend_on_the_case():
    variants = '{"exact": None} | ({"halves": %s} if conv.groups > 1 else {})'
    narrows = '    if conv.variant == "halves":\n        x = x.astype("f2")\n    x = x.reshape'
    for contract, code in (('{"operand_type": "f16"}', 0), ("None", 1)):
        backend = example(
            ("    transport=", f"    variants=lambda conv: {variants % contract},\n    transport="),
            ("    x = x.reshape", narrows),
        )
        run("replay", DATA / "two_groups.hlo", *backend, code=code)
    assert "halves" in run("backends", DATA / "two_groups.hlo", *backend)
    one_group = (DATA / "two_groups.hlo").read_text().replace("f32[1,2,4]", "f32[1,2,2]")
    Path("one.hlo").write_text(one_group.replace("count=2", "count=1"))
    listing = run("backends", "one.hlo", *backend)
    assert "exact" in listing and "halves" not in listing


STABLEHLO_WORKER = """
from convcheck import worker
import jax
from jaxlib import xla_client

def compute(conv):
    device = jax.devices("cpu")[0]
    options = xla_client.CompileOptions()
    program = device.client.compile_and_load(conv.stablehlo(), [device], options)
    return program.execute([jax.device_put(a, device) for a in conv.operands.values()])[0]

passes = ["forward", "backward-input", "backward-filter", "fused"]
worker.serve(
    compute,
    name="stablehlo",
    types=[
        *(worker.types(name, passes=passes) for name in ("f32", "bf16")),
        worker.types("f8e4m3fn", "f8e5m2", "f32"),
        worker.types("f8e5m2", passes=["fused"]),
    ],
    layouts=["channels-first", "channels-last"],
    features=["feature-groups", "stride", "padding", "kernel-dilation", "scale"],
)
"""
MODULES = {
    "backward-input": """x = bf16[2,3,3,4] parameter(0)
  w = bf16[6,3,2,2] parameter(1)
  ROOT y = bf16[2,6,6,6] convolution(x, w), dim_labels=b01f_o01i->b01f, feature_group_count=2,
    window={size=3x2 pad=1_2x1_1 lhs_dilate=2x2}""",
    "backward-filter": """x = f32[4,2,7,6] parameter(0)
  w = f32[6,2,3,5] parameter(1)
  ROOT y = f32[2,6,3,2] convolution(x, w), dim_labels=bf01_oi01->bf01, batch_group_count=2,
    window={size=3x5 rhs_dilate=2x1}""",
    "forward": """x = f8e4m3fn[1,2,4,4] parameter(0)
  w = f8e5m2[3,2,2,2] parameter(1)
  ROOT y = f32[1,3,3,3] convolution(x, w), dim_labels=bf01_oi01->bf01, window={size=2x2}""",
}


@pytest.mark.parametrize("direction", MODULES)
def test_xla_agrees_with_the_stablehlo_of_gradients_bf16_and_fp8(direction):
    found = subprocess.run([PYTHON, "-c", "import jaxlib"], capture_output=True).returncode == 0
    require(found, "JAX")
    checks = f'def compute(conv):\n    assert conv.direction == "{direction}"\n'
    Path("mine.py").write_text(STABLEHLO_WORKER.replace("def compute(conv):\n", checks))
    notes = "// conditions: backward-passes\n" + "".join(
        f"// input {n}: integers seed={n + 1} limit=3 thinning=1\n" for n in (0, 1)
    )
    module = f"HloModule m\nENTRY main {{\n  {MODULES[direction]}\n}}\n"
    Path("case.hlo").write_text(f"// convcheck reproducer 1\n{notes}{module}")
    assert "passes on" in run("replay", "case.hlo", "--backend", f"exec:{PYTHON} -B mine.py")


@pytest.mark.parametrize("library", LIBRARIES)
def test_without_its_library_a_backend_says_how_to_get_it_and_still_exports(library, monkeypatch):
    Path("hidden").mkdir()
    for name in (*LIBRARIES, "ai_edge_litert"):
        Path(f"hidden/{name}.py").write_text("raise ImportError('hidden by the test')")
    Path("numpy.py").write_text("raise SystemExit('a file in the current folder was run')")
    monkeypatch.setenv("PYTHONPATH", str(Path("hidden").resolve()))
    monkeypatch.setenv("CONVCHECK_PYTHON", sys.executable)
    text = run("backends", "--backend", library, code=77)
    assert f"{sys.executable} cannot run {library}" in text and "pip install" in text
    script = run("export", DATA / "two_groups.hlo", "--format", library)
    assert "def run(" in script and "import convcheck" not in script


def compiler(wrong="False", declines="False", variants=("a", "b", "c")):
    """Each is an expression of the case `conv` and its variant `v`."""
    first = f"    v = conv.variant\n    if {declines}: raise NotImplementedError('no')\n"
    return example(
        ("    layouts=", f"    variants={variants},\n    compiles=True,\n    layouts="),
        ("    x = np.pad", f"{first}    x = np.pad"),
        ("return y.astype", f"return (y + 9 * ({wrong})).astype"),
    )


def runs(outcome="pass"):
    variants = summary()["backends"][0]["variants"]
    return [variants[name].get(outcome, 0) for name in "abc"]


def test_variants_that_compile_take_turns_on_random_cases():
    fuzz(*compiler(), "--compile-share", 100)
    passed = summary()["backends"][0]["cases"]["pass"]
    assert runs() == [passed] * 3
    fuzz(*compiler(), "--overwrite")
    assert sum(runs()) == passed + 2 and min(runs()) > 5  # The first case is on all three.
    fuzz(*compiler(declines="v != 'b'"), "--overwrite")
    assert runs() == [0, passed, 0]


def test_taking_turns_hides_no_variant_from_a_finding():
    quick = ["--overwrite", "--reduce-time", "1s"]
    for variant in "abc":
        fuzz(*compiler(wrong=f"v == '{variant}'"), *quick, cases=1, code=1)
    fuzz(*compiler(wrong="conv.groups == 3"), *quick, code=1)
    assert min(runs("wrong result")) == max(runs("wrong result")) > 0
    # c never passes, so it runs even after b was left out.
    special = compiler(
        wrong="v != 'a' and conv.groups > 1", declines="v == 'c' and conv.groups == 1"
    )
    fuzz(*special, *quick, code=1)
    _, b, c = runs("wrong result")
    assert b == c > 5


def test_a_turn_passes_on_from_a_contract_that_is_too_loose_to_judge():
    loose = {"operand_type": "bf16", "accumulator_type": "bf16", "transform_gain": 1e6}
    backend = compiler(variants={"a": {}, "b": loose, "c": loose})
    fuzz(*backend, "--compile-share", 100)
    checked, every = summary()["backends"][0]["checked"], sum(runs("inconclusive"))
    fuzz(*backend, "--overwrite")
    assert summary()["backends"][0]["checked"] == checked
    assert 0 < sum(runs("inconclusive")) < every


def test_a_resumed_run_keeps_its_compile_share():
    fuzz(*compiler(), "--compile-share", 100, cases=5)
    fuzz(*compiler(), "--resume", cases=40)
    assert min(runs()) == max(runs()) > 20
    assert "compile share 100%" in Path("out/report.html").read_text()
    fuzz(*compiler(), "--resume", "--compile-share", 10, cases=60)
    assert summary()["campaign"]["compile_share"] == 10
    assert max(runs()) < summary()["backends"][0]["cases"]["pass"]


@pytest.mark.parametrize(
    "command",
    [
        ["replay", DATA / "two_groups.hlo"],
        ["fuzz", "--from", DATA / "two_groups.hlo", "--cases", 10],
        ["conform", "--compile-share", 25, "--shard", "0/20"],
    ],
)
def test_chosen_cases_run_on_every_variant_that_compiles(command):
    run(*command, *compiler(), "--out", "out")
    assert min(runs()) == max(runs()) > 0
