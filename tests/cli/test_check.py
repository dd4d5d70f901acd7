"""convcheck check, on inputs that need no Python library."""

import re
from pathlib import Path
from xml.etree import ElementTree

from conftest import DATA, run, summary, worker, zoo

MODEL = """--dir=FWD_B --attr-post-ops=relu
mb1ic3oc4ih8kh3sh2ph1n"stem"
g2mb1ic4oc4ih4kh3ph1n"block<1>.grouped"
g2mb1ic4oc4ih4kh3ph1n"block2.grouped"
--attr-post-ops= mb1ic4oc2ih4kh1n"head"
"""
NAMES = ["stem", "block<1>.grouped", "block2.grouped", "head"]


def check(*flags, text=MODEL, **options):
    Path("model.txt").write_text(text)
    printed = run("check", "model.txt", *flags, **options)
    rows = re.findall(r"^  (\S.*?)  +[fsu]\d.*?  +(\w+) +(\d+)  (.*)", printed, re.M)
    return printed, rows


def junit():
    tests = ElementTree.parse("out/junit.xml").iter("testcase")
    return {test.get("name"): test[0].tag for test in tests}


def test_each_layer_has_a_row_and_a_test():
    printed, rows = check(*zoo(), "--out", "out")
    assert [(name, verdict) for name, verdict, *_ in rows] == [(name, "pass") for name in NAMES]
    assert all(int(variants) > 0 for _, _, variants, _ in rows)
    assert "f32 1x3x8x8 -> 4, 3x3, stride 2: bias, relu" in printed
    assert junit() == dict.fromkeys(NAMES, "system-out") and summary()["cases"] == 3


def test_a_failure_names_its_layers_and_replays():
    fault = zoo("every-group-reads-first")
    printed, rows = check(*fault, "--out", "out", code=1)
    assert [verdict for _, verdict, *_ in rows] == ["pass", "FAIL", "FAIL", "pass"]
    assert "fails on 2 layers: block<1>.grouped, block2.grouped" in printed
    assert list(junit().values()) == ["system-out", "failure", "failure", "system-out"]
    run("replay", "out/findings", *fault, code=1)
    Path("known").write_text("[waiver]\nreason = known\nbackend = *\n")
    _, rows = check(*fault, "--waivers", "known", "--out", "out", "--overwrite")
    assert [verdict for _, verdict, *_ in rows] == ["pass", "waived", "waived", "pass"]
    assert junit()["block2.grouped"] == "skipped"


def test_gradients_run_as_calls_or_else_as_instructions():
    deconvolution = '--deconv g2mb2ic4oc6ih3kh3sh2ph1n"up"\n'
    for backend in (zoo(), worker("good")):
        _, rows = check(*backend, "--gradients", text=MODEL + deconvolution)
        suffixes = ["", " (input gradient)", " (kernel gradient)"]
        assert [row[:2] for row in rows] == [
            (n + s, "pass") for n in [*NAMES, "up"] for s in suffixes
        ]


def test_a_layer_that_was_not_read_or_not_checked_is_no_pass():
    printed, rows = check(*zoo(), "--out", "out", text=MODEL + "--flip=1 ic1oc1iw2kw1", code=2)
    assert len(rows) == 4 and "INCOMPLETE" in printed and junit()["problem 1"] == "error"
    huge = 'mb99999999ic64oc64ih99kh3n"huge"'
    _, rows = check(*zoo(), "--out", "out", "--overwrite", text=MODEL + huge, code=77)
    assert rows[-1][:3] == ("huge", "unchecked", "0") and junit()["huge"] == "error"
    assert "convcheck reads ONNX" in check(*zoo(), text="nothing", code=2)[0]


def test_a_dumps_layers_have_the_frameworks_names():
    printed = run("check", DATA / "dumps/residual_block.before_optimizations.txt", *zoo())
    assert len(re.findall(r"^  \S*conv_general_dilated( #2)?  .* pass ", printed, re.M)) == 2
