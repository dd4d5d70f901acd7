"""Each command as a user meets it."""

import os
import pty
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from conftest import BUILD, DATA, PROGRAM, fuzz, only_finding, run, summary, worker, zoo

TWO_GROUPS = DATA / "two_groups.hlo"


def test_a_default_campaign_ends_clean_and_names_what_it_skipped(monkeypatch):
    monkeypatch.setenv("CONVCHECK_ONEDNN_PLUGIN", "absent.so")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    text = run("fuzz", "--cases", 20)
    (folder,) = Path().glob("convcheck-out-*")
    assert text.startswith(f"seed {summary(folder)['campaign']['seed']} on group-converter")
    # How many cases are checked depends on the seed.
    text = run("fuzz", "--cases", 200, "--seed", 1, "--out", "seeded")
    assert "skipped: onednn is unavailable" in text
    assert re.search(r"PASS: no new finding in 200 cases \(19\d checked on group-converter", text)
    assert "\x1b" not in text and "\r" not in text


def test_a_fault_planted_in_the_converter_comes_back_small_and_replays():
    faulty = f"rewrite:{BUILD}/tests/faulty_rewrite f3-order-reversed"
    text = fuzz("--backend", faulty, code=1)
    finding, path = only_finding()
    assert finding["input_elements"] <= 16
    assert "passes   with feature_group_count=1" in text
    assert "reproduced" in run("replay", path, "--backend", faulty, code=1)
    assert "passes" in run("replay", path, "--backend", f"rewrite:{BUILD}/tests/faulty_rewrite")
    assert "passes" in run("replay", path, "--backend", "group-converter")
    assert "never run on a file's word" in run("replay", path, code=2)


@pytest.mark.parametrize(
    "name, root",
    [("depthwise", "convolution"), ("two_groups", "concatenate"), ("batch_groups", "convert")],
)
def test_rewrite_leaves_no_group_count(name, root):
    text = run("rewrite", DATA / f"{name}.hlo", "--pass", "group-converter")
    assert re.findall(r"ROOT \S+ = \S+ ([\w-]+)\(", text)[-1] == root
    assert "group_count" not in text


def test_rewrite_prints_the_lowering_and_says_when_nothing_applies():
    assert "__cudnn$convForward" in run("rewrite", TWO_GROUPS, "--pass", "lowering")
    assert "B1 does not apply" in run("rewrite", TWO_GROUPS, "--pass", "group-converter:B1")


@pytest.mark.parametrize("backend", ["naive", "group-converter", "group-converter:F5+lowering"])
def test_eval_reads_and_writes_numpy_files(backend):
    np.save("x.npy", np.asfortranarray(np.arange(8, dtype=">f4").reshape(1, 2, 4)))
    np.save("w.npy", np.array([[[1, 10], [100, 1000]]], dtype="f4"))
    inputs = ["--input", "x.npy", "--input", "w.npy"]
    run("eval", TWO_GROUPS, "--backend", backend, *inputs, "--output", "y.npy")
    assert np.load("y.npy").tolist() == [[[100, 3020], [504, 7060]]]


def test_generated_cases_are_those_of_the_campaign():
    run("generate", "--seed", 1, "--cases", 60, "--out", "cases")
    run("replay", "cases", "--backend", "group-converter", "--out", "replayed")
    fuzz("--backend", "group-converter")
    assert summary("replayed")["backends"][0]["coverage"] == summary()["backends"][0]["coverage"]
    assert "earlier cases" in run("generate", "--cases", 1, "--out", "cases", code=2)


def test_the_case_digest_is_the_sum_of_a_specified_hash():
    def hash_text(text):  # FNV-1a, then a step of SplitMix64.
        x = 0xCBF29CE484222325
        for byte in text.encode():
            x = (x ^ byte) * 0x100000001B3 % 2**64
        x = (x + 0x9E3779B97F4A7C15) % 2**64
        x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        x = (x ^ x >> 27) * 0x94D049BB133111EB % 2**64
        return x ^ x >> 31

    run("generate", "--seed", 1, "--cases", 60, "--out", "cases")
    fuzz("--backend", "naive")
    texts = [re.sub("// origin: .*\n", "", path.read_text()) for path in Path("cases").iterdir()]
    assert int(summary()["case_digest"], 16) == sum(map(hash_text, texts)) % 2**64


@pytest.mark.parametrize(
    "arguments, cause",
    [
        (["fuzz", "--backend", "nave"], "unknown backend 'nave'"),
        (["fuzz", "--backend", "group-converter:F9"], "no strategy 'F9'"),
        (["fuzz", "--cases", "-1"], "not a whole number"),
        (["fuzz", "--time", "soon"], "not a duration"),
        (["fuzz", "--time", "1s", "--cases", "1"], "excludes"),
        (["fuzz", "--seed", "1", "--shard", "3/2"], "is not I/N"),
        (["fuzz", "--shard", "1/2"], "needs --seed"),
        (["fuzz", "--seed", "1", "--cases", "1", "--shard", "1/4"], "none for this shard"),
        (["fuzz", "--option", "knob=1"], "has the option 'knob'"),
        (["fuzz", "--waivers", "absent"], "absent: No such file"),
        (
            ["replay", "bad.hlo"],
            "bad.hlo:4:17: convolution 'y': spatial dimension 0: negative padding",
        ),
        (["replay", "tmp"], "holds no .hlo file"),
        (["eval", TWO_GROUPS, "--output", "y.npy"], "needs one --input for each"),
        (["report", "tmp", "--out", "out"], "summary.json: No such file"),
        ([], "Usage"),
    ],
)
def test_bad_usage_and_input_name_the_cause(arguments, cause):
    # Cropping more than there is aborts XLA's own shape inference.
    Path("bad.hlo").write_text(
        "ENTRY e {\n x = f32[1,1,3] parameter(0)\n w = f32[1,1,2] parameter(1)\n"
        " y = f32[1,1,0] convolution(x, w), window={size=2 pad=-5_1}, dim_labels=bf0_oi0->bf0 }"
    )
    assert cause in run(*arguments, code=2)
    assert not list(Path().glob("convcheck-out-*"))


def test_a_backend_that_is_absent_or_checks_nothing_is_never_a_pass():
    assert "cannot load the plugin" in fuzz("--backend", "plugin:absent.so", code=77)
    assert "cannot run absent" in fuzz("--backend", "exec:absent", code=77)
    assert "zoo checked no value" in fuzz("--backend", "naive", *zoo("declines-all"), code=77)
    assert summary()["backends"][1]["unsupported"]["not today"] > 40
    assert summary()["backends"][1]["coverage"]["pairs"] == {}
    fuzz("--backend", "group-converter", "--variant", "F9", out="other", code=77)


def test_backends_says_why_and_lists_variants(monkeypatch):
    monkeypatch.setenv("CONVCHECK_ONEDNN_PLUGIN", "absent.so")
    monkeypatch.setenv("CONVCHECK_PYTHON", "absent")  # JAX takes seconds to start.
    assert re.search(r"^onednn is unavailable: \w+", run("backends"), re.M)
    text = run("backends", TWO_GROUPS, "--backend", "group-converter")
    assert re.findall(r"^  (\w+) +pass", text, re.M) == ["F3", "F4", "F5"]


def test_a_worker_in_another_language_is_judged():
    fuzz(*worker("correct"), cases=40)
    assert summary()["backends"][0]["cases"]["pass"] >= 38


@pytest.mark.parametrize(
    "mode, code, message",
    [
        ("stray", 1, "not a JSON object: 'loading kernels...'"),
        ("wrong-dtype", 1, "it holds s32[1,2,2] where f32[1,2,2] is due"),
        ("truncated", 1, "output.npy: truncated"),
        ("no-file", 1, "output.npy: No such file"),
        ("exit", 1, "crash: exit code 3"),
        ("segfault", 1, "crash: SIGSEGV"),
        ("silent", 1, "hang: no result after 2 s"),
        ("error", 1, "error: no such kernel"),
        ("unsupported", 77, "was not checked on py: no such kernel"),
        ("no-greeting", 77, "cannot open the device"),
        ("newer", 77, 'must have "protocol":1'),
    ],
)
def test_a_misbehaving_worker_gets_a_message(mode, code, message):
    timeout = 2 if mode == "silent" else 30
    assert message in run("replay", TWO_GROUPS, *worker(mode), "--timeout", timeout, code=code)


@pytest.mark.parametrize("no_color", ["", "1"])
def test_a_terminal_gets_progress_and_colour_unless_told_not_to(no_color):
    ours, theirs = pty.openpty()
    environment = {**os.environ, "NO_COLOR": no_color, "TERM": "xterm"}
    command = [PROGRAM, "fuzz", "--backend", "naive", "--time", "700ms"]
    subprocess.run(command, stdout=theirs, stderr=theirs, env=environment, check=True)
    os.close(theirs)
    text = b""
    while b"new finding" not in text:
        text += os.read(ours, 1 << 16)
    assert re.search(rb"\r[\d,]+ cases, [\d,.]+/s, 0 new findings, \ds left", text)
    assert (b"\x1b[" in text) == (no_color == "")


def test_empty_cases_alone_check_nothing():
    fuzz(*worker("only-empty"), "--only", "empty", cases=20, code=77)
    backend = summary()["backends"][0]
    assert backend["cases"]["pass"] > 0 and backend["coverage"]["features"]["f32"] == 0


def test_generating_over_a_folder_leaves_no_earlier_case():
    run("generate", "--cases", 5, "--out", "cases")
    run("generate", "--cases", 2, "--out", "cases", "--overwrite")
    assert len(list(Path("cases").iterdir())) == 2


@pytest.mark.parametrize(
    ("body", "backend", "code", "message"),
    [
        (
            """x = s8[1,2,1] parameter(0)
            w = f32[1,2,1] parameter(1)
            b = f32[1] parameter(2)
            c = (f32[1,1,1], u8[0]) custom-call(x, w, b), window={size=1}, dim_labels=bf0_oi0->bf0,
              custom_call_target="__cudnn$convBiasActivationForward"
            ROOT y = f32[1,1,1] get-tuple-element(c), index=0""",
            "naive",
            2,
            "needs an integer kernel",
        ),
        (
            """x = f32[1,1] parameter(0)
            w = f32[1,1] parameter(1)
            dead = f32[1] custom-call(x), custom_call_target="foo"
            ROOT y = convolution(x, w), dim_labels=bf_oi->bf""",
            "naive",
            2,
            "whose meaning is unknown",
        ),
        (
            """x = f32[1,1,2,2] parameter(0)
            w = f32[1,1,1,1] parameter(1)
            ROOT y = convolution(x, w), dim_labels=bf01_oi01->bf01,
              window={size=1x1 stride=4294967296x4294967296 lhs_dilate=4294967296x4294967296}""",
            "lowering:minimal",
            77,
            "once lowered, a value is too large",
        ),
    ],
    ids=["float-kernel", "dead-call", "overflowing-dilation"],
)
def test_a_module_with_no_sound_result_is_not_judged(body, backend, code, message):
    Path("m.hlo").write_text(f"ENTRY main {{\n{body}\n}}")
    assert message in run("replay", "m.hlo", "--backend", backend, code=code)
