"""Runs that must not be green, and right backends that must not be red."""

import os
import re
import resource
import shutil
import signal
import sys
from pathlib import Path

import numpy as np
import pytest
from conftest import DATA, SOURCE, fuzz, only_finding, run, summary, worker, zoo

WINOGRAD = ["--option", "declares=16-bit-winograd"]
KEEPS_SUBNORMALS = ["--option", "declares=keeps-subnormals"]
NUMPY_WORKER = ["--backend", f"exec:{sys.executable} {SOURCE}/examples/worker/worker.py"]


def conform(*flags, out="out", code=0):
    return run("conform", "--out", out, "--reduce-time", "1s", *flags, code=code)


@pytest.mark.parametrize("variants", ["", "pair"])
def test_zeros_fail_the_loosest_contract(variants):
    flags = [*zoo("zeros"), *WINOGRAD, "--option", f"variants={variants}"]
    text = conform(*flags, "--group", "plain", "--max-findings", 1, code=1)
    assert "no nearer the truth than zeros" in text


def test_a_variant_that_was_never_checked_is_named_and_does_not_conform():
    pair = ["--option", "variants=pair"]
    text = conform(*zoo("declines-all"), *pair, code=2)
    assert re.search("^INCOMPLETE: .*never conclusive on zoo: default", text, re.M)
    text = conform(*zoo(), *pair, *WINOGRAD, "--case", "*c1856*.f16.*", out="loose")
    assert re.search("^PASS: .*never conclusive on zoo: default", text, re.M)


def test_a_smoke_run_of_the_level_waits_for_each_variant():
    pair = ["--option", "variants=pair", "--smoke"]
    text = conform(*zoo("declines-all"), *pair, code=2)
    assert "the variant default was never conclusive" in text
    conform(*zoo(), *pair, out="right")
    assert summary("right")["cases"] < 10


def test_shards_of_the_suite_on_two_devices_are_judged_as_one():
    def merged(fault, **options):
        flags = [*zoo(fault), "--option", "variants=pair", "--overwrite"]
        for n in (1, 2):
            conform(*flags, "--device", n, "--shard", f"{n}/2", out=n)
        return run("report", 1, 2, "--out", "all", "--overwrite", **options)

    assert re.search("^CONFORMS", merged(""), re.M)
    assert [backend["device"] for backend in summary("all")["backends"]] == ["1 and 2"]
    assert "never conclusive on zoo: default" in merged("declines-all", code=2)


def test_a_variant_that_runs_out_of_memory_is_no_pass_even_when_resumed():
    flags = [*zoo("out-of-device-memory"), "--option", "variants=pair"]
    message = "zoo (default) now declines a case that it took"
    assert message in conform(*flags, out="suite", code=2)
    assert message in fuzz(*flags, cases=200, code=2)
    cases = summary()["resume"]["next"]
    assert message in run("fuzz", "--resume", "--out", "out", "--cases", cases, *flags, code=2)


def test_zeros_of_pruned_filters_do_not_vouch_for_the_other_results():
    Path("long.hlo").write_text("""HloModule m
    ENTRY main {
      x = f32[1,200000] parameter(0)
      w = f32[16,200000] parameter(1)
      ROOT y = f32[1,16] convolution(x, w), dim_labels=bf_oi->bf
    }""")
    random = np.random.default_rng(0)
    x, w = (random.standard_normal((rows, 200_000), "f4") for rows in (1, 16))
    w[:9] = 0
    for name, array in {"x": x, "w": w, "right": x @ w.T, "zeros": 0 * x @ w.T}.items():
        np.save(name, array)
    replay = ["replay", "long.hlo", "--input", "x.npy", "--input", "w.npy"]
    assert "WITHIN ROUNDING" in run(*replay, "--result", "right.npy")
    assert "A BUG" in run(*replay, "--result", "zeros.npy", code=1)
    assert "never conclusive" in run(*replay, *zoo("zeros"), code=77)


@pytest.mark.parametrize("condition", ["when = stride=2", "case = stride"])
def test_a_waiver_for_one_convolution_does_not_cover_the_next(condition):
    Path("two.hlo").write_text("""HloModule m
    ENTRY main {
      x = f32[1,2,12] parameter(0)
      w = f32[2,2,2] parameter(1)
      a = f32[1,2,6] convolution(x, w), window={size=2 stride=2}, dim_labels=bf0_oi0->bf0
      ROOT b = f32[1,2,4] convolution(a, w), window={size=2 rhs_dilate=2}, dim_labels=bf0_oi0->bf0
    }""")
    Path("known").write_text(f"[waiver]\n{condition}\nreason = of the first\n")
    run("replay", "two.hlo", *zoo("rhs-dilation-ignored"), "--waivers", "known", code=1)


def test_a_kernel_sum_may_come_before_its_convolution():
    Path("early.hlo").write_text("""HloModule m
    ENTRY main {
      dy = f32[3,2,4] parameter(1)
      ones = f32[1,2,4] broadcast(f32[] constant(1)), dimensions={}
      sum = f32[1,3,1] convolution(ones, dy), window={size=4}, dim_labels=bf0_oi0->bf0
      bias = f32[2,3,2] broadcast(f32[3] reshape(sum)), dimensions={1}
      x = f32[2,2,5] parameter(0)
      dw = f32[2,3,2] convolution(x, dy), window={size=4}, dim_labels=bf0_oi0->bf0
      ROOT both = f32[2,3,2] add(dw, bias)
    }""")
    assert "passes on zoo" in run("replay", "early.hlo", *zoo())


def test_a_linked_subfolder_is_replayed_and_cannot_loop():
    Path("cases").mkdir()
    shutil.copy(DATA / "depthwise.hlo", "cases")
    Path("cases/bugs").symlink_to(DATA / "format-1/run/findings")
    Path("cases/again").symlink_to(".")
    run("replay", "cases", *zoo(), "--out", "out")
    assert summary()["cases"] == 2


def test_a_worker_that_declares_nothing_may_not_decline_nearly_all():
    assert "declined nearly every case" in fuzz(*worker("gives-up"), code=2)


def test_caps_that_leave_out_most_cases_make_a_part_of_the_suite():
    assert re.search("^PASS: .* a part of suite", conform(*zoo(), "--max-elements", 8), re.M)


def test_a_backend_that_runs_out_of_memory_is_no_pass():
    flags = zoo("out-of-device-memory")
    assert "declined what it declares: out of device memory" in conform(*flags, code=1)
    assert "now declines a case that it took" in fuzz(*flags, out="fuzzed", code=2)


def test_a_backend_that_declines_most_of_what_it_declared_is_no_pass():
    text = fuzz(*zoo("declines-most"), cases=400, code=2)
    assert re.search(r"\(\d+ checked on zoo\); zoo left most of its cases unchecked", text)


def test_a_full_temporary_folder_is_not_the_backend_declining():
    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, 500_000))

    flags = [*worker("fine"), "--profile", "layers"]
    text = fuzz(*flags, code=2, preexec_fn=limit, restore_signals=False)
    assert "input0.npy" in text and "PASS" not in text


def test_a_replay_with_unchecked_files_is_no_pass():
    Path("cases").mkdir()
    shutil.copy(DATA / "two_groups.hlo", "cases")
    run("replay", "cases", *NUMPY_WORKER)
    Path("cases/f64.hlo").write_text((DATA / "two_groups.hlo").read_text().replace("f32", "f64"))
    assert "1 file went unchecked" in run("replay", "cases", *NUMPY_WORKER, code=77)


@pytest.mark.parametrize(
    "flags, cases, code, message",
    [
        (zoo(), 80, 0, "different numbers of cases"),
        ([*zoo(), "--option", "version=2.0"], 60, 0, "different versions of zoo"),
        (zoo("declines-all"), 60, 77, "second: zoo checked no value"),
    ],
)
def test_shards_that_do_not_make_a_run_are_no_pass(flags, cases, code, message):
    fuzz(*zoo(), "--shard", "1/2", out="first")
    fuzz(*flags, "--shard", "2/2", cases=cases, out="second", code=code)
    assert message in run("report", "first", "second", "--out", "all", code=2)


def test_one_variant_is_a_part_of_the_suite():
    text = conform(*zoo(), "--variant", "default")
    assert re.search("^PASS: .* a part of suite", text, re.M)


def test_every_case_pattern_must_match():
    assert "'nosuch*' matches no case" in conform(
        *zoo(), "--case", "plain/*", "--case", "nosuch*", code=2
    )


@pytest.mark.parametrize("fault", ["zeros", "f16-sums", "tf32"])
def test_both_commands_find_a_fault_of_the_longest_sums(fault):
    flags = [*zoo(f"{fault}-above-16384"), "--max-findings", 1]
    conform(*flags, "--group", "numerics", code=1)
    fuzz(*flags, "--reduce-time", "1s", "--jobs", 2, cases=3000, out="fuzzed", code=1)


@pytest.mark.parametrize("fault", ["flushes", "leaves-flushing-on"])
def test_the_quick_level_finds_flushed_subnormals(fault):
    conform(*zoo(fault), *KEEPS_SUBNORMALS, "--group", "special-values", code=1)
    conform(*zoo(fault), "--group", "special-values", out="allowed")


def test_a_rounding_mode_that_a_plugin_leaves_raises_no_alarm():
    fuzz(*zoo("leaves-rounding-up"), cases=1000)


def test_only_what_the_backend_did_is_covered():
    text = fuzz(*NUMPY_WORKER, cases=600)
    covered = summary()["backends"][0]["coverage"]["features"]
    assert covered["relu"] and not covered.get("tanh") and not covered.get("batch-grouped")
    assert re.search("^  assisted .*convcheck ", text, re.M)


def test_a_finding_says_which_values_it_needs_and_ranks_last():
    text = fuzz(*zoo("relu-loses-nan,reversal-ignored"), cases=2000, code=1)
    assert "it needs NaN" in text and "a lost NaN" in text and "missing side" not in text
    assert text.index("rhs_reversal") < text.index("severity NaN and Inf only")


def test_a_workers_255_is_not_called_poison():
    Path("m.hlo").write_text("""ENTRY main {
      x = u8[1,1] parameter(0)
      w = u8[1,1] parameter(1)
      ROOT y = u8[1,1] convolution(x, w), dim_labels=bf_oi->bf
    }""")
    text = run("replay", "m.hlo", *worker("all-bits"), code=1)
    assert "got 255" in text and "poison" not in text and "buffer" not in text


def test_a_worker_that_exits_before_its_child_is_no_hang():
    run("replay", DATA / "two_groups.hlo", *worker("leaves-a-child"), "--out", "out", code=1)
    finding, _ = only_finding()
    assert finding["outcome"] == "crash" and "3" in finding["message"]


def test_a_reproducers_text_gives_no_command_to_a_ci_system():
    fuzz(*zoo("always-wrong"), cases=1, code=1)
    text = only_finding()[1].read_text().replace("version: 1.0", r"version: 1\n::error::owned")
    Path("hostile.hlo").write_text(text)
    printed = run("replay", "hostile.hlo", *zoo())
    assert "owned" in printed and not re.search(r"^\s*::", printed, re.M)


def test_a_failed_write_to_standard_output_is_an_error():
    def to_full_device():
        os.dup2(os.open("/dev/full", os.O_WRONLY), 1)

    text = run("replay", DATA / "two_groups.hlo", *zoo(), code=2, preexec_fn=to_full_device)
    assert "cannot write to standard output" in text


def test_an_earlier_file_does_not_make_a_reproducer_pass():
    recorded = "// convcheck reproducer 1\n// outcome: wrong result\n// symptom: values\n"
    recorded += "// input 0: values 1 2 3 4 5 6 7 8\n// input 1: values 1 2 3 4\n"
    for name in ("a.hlo", "b.hlo"):
        Path(name).write_text(recorded + (DATA / "two_groups.hlo").read_text())
    printed = run("replay", "a.hlo", "b.hlo", *zoo("wrong-in-first-run"), code=1)
    assert "b.hlo: reproduced" in printed
