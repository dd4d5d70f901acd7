"""Errors of one symptom share a finding, and a waiver for one message covers no other."""

import json
from pathlib import Path

import pytest
from conftest import fuzz, only_finding, run, summary
from test_worker_helper import example

FEW = ["--only", "f32 2d forward", "--jobs", 1, "--reduce-time", "2s", "--max-elements", 512]
BY_BATCH = 'f"status {7 if len(conv.x) < 4 else 700}"'


def failing(message, when="len(conv.x) > 1"):
    return example(
        ("    x = np.pad", f"    if {when}: raise ValueError({message})\n    x = np.pad"),
        ("    layouts=", "    variants=['first', 'second'],\n    layouts="),
    )


def waivers(*messages, more=""):
    entries = [f"[waiver]\nmessage = {message}\n{more}reason = Known.\n" for message in messages]
    Path("known").write_text("".join(entries))
    return ["--waivers", "known"]


def test_a_later_waiver_must_match_each_message():
    backend = failing(BY_BATCH)
    fuzz(*backend, *FEW, cases=30, code=1)
    assert set(only_finding()[0]["messages"]) == {"ValueError: status 7", "ValueError: status 700"}
    text = run("report", "out", *waivers("*status 7"), "--out", "one", code=1)
    assert "but not on first with 'ValueError: status 700'" in text
    run("report", "out", *waivers("*status 7", "*status 700"), "--out", "both")
    run("report", "out", *waivers("ValueError: status N"), "--out", "symptom")
    run("fuzz", "--resume", "--out", "out", "--cases", 40, *backend, *waivers("*status 7"), code=1)


def test_a_waiver_on_the_reduced_case_must_match_each_message():
    fuzz(*failing(BY_BATCH), *FEW, *waivers("*status 7", more="case = batch>=2\n"), code=1)


def test_a_simpler_case_does_not_speak_for_another_error():
    backend = failing('"heap is corrupt" if max(conv.stride) > 1 else "no batches"')
    fuzz(*backend, *FEW, *waivers("*", more="when = only batch>=2\n"), cases=40)
    text = run("report", "out", *waivers("ValueError: no batches"), "--out", "one", code=1)
    assert "heap is corrupt" in text
    run("report", "out", *waivers("*no batches", "*heap is corrupt"), "--out", "both")


def test_a_class_that_another_error_showed_waives_nothing_later():
    backend = failing('"heap is corrupt" if max(conv.stride) > 1 else "no batches"')
    only = "when = only batch>=2\n"
    Path("model.txt").write_text('--dir=FWD_I mb2ic2oc2ih8kh3sh2n"strided"\nmb1ic2oc2ih8kh3n"ok"\n')
    flags = ["check", "model.txt", *backend]
    run(*flags, *waivers("*heap is corrupt", more=only), "--out", "direct", code=1)
    run(*flags, *waivers("ValueError*", more=only), "--out", "out")
    run("report", "out", *waivers("ValueError*", more=only), "--out", "same")
    run("report", "out", *waivers("*heap is corrupt", more=only), "--out", "later", code=1)
    assert "wider waiver" in run("waive", "later", "--into", "new", "--reason", "Known.", code=2)


def test_a_waiver_must_match_the_message_of_the_reduced_case():
    backend = failing('f"status {700 if max(conv.stride) > 1 else 7}"')
    flags = [*backend, "--only", "f32 2d forward stride", "--jobs", 1, "--max-elements", 512]
    fuzz(*flags, *waivers("*status 700", more="when = only batch>=2\n"), cases=8, code=1)
    run("report", "out", *waivers("*status 700", "*status 7"), "--out", "both")


def test_a_report_keeps_the_classes_of_two_waivers_apart():
    waivers("*status 700", more="when = only batch>=4\n")
    narrow = Path("known").read_text()
    known = waivers("*status 7", more="when = only batch>=2\n")
    Path("known").write_text(Path("known").read_text() + narrow)
    fuzz(*failing(BY_BATCH), *FEW, *known, cases=40)
    run("report", "out", *known, "--out", "same")
    run("report", "same", *known, "--out", "again")


def test_check_keeps_the_message_of_the_layer_itself():
    Path("model.txt").write_text('--dir=FWD_I mb2ic2oc2ih8kh3sh2n"strided"\nmb1ic2oc2ih8kh3n"ok"\n')
    backend = failing('f"status {700 if max(conv.stride) > 1 else 7}"')
    wide = waivers("*status*", more="when = only batch>=2\n")
    run("check", "model.txt", *backend, *wide, "--out", "out")
    run("report", "out", *waivers("*status 7"), "--out", "other", code=1)
    run("report", "out", *waivers("*status 700"), "--out", "own")


def test_a_run_that_kept_no_messages_is_waived_only_by_symptom():
    fuzz(*failing(BY_BATCH), *FEW, cases=30, code=1)
    old = summary()
    del old["findings"][0]["messages"]
    Path("out/summary.json").write_text(json.dumps(old))
    text = run("report", "out", *waivers("*status 7"), "--out", "one", code=1)
    assert "FAIL" in text and "matched nothing" not in text
    run("report", "out", *waivers("ValueError: status N"), "--out", "symptom")


def test_a_merged_report_keeps_the_messages_of_each_run():
    for seed, out, message in [(1, "a", '"status 7"'), (2, "b", '"status 700"')]:
        flags = [*failing(message), *FEW, *waivers("*status*")]
        run("fuzz", "--seed", seed, "--cases", 10, "--out", out, *flags)
    run("report", "a", *waivers("*status 7"), "--out", "one")
    run("report", "a", "b", *waivers("*status*"), "--out", "both")
    run("report", "both", *waivers("*status 7"), "--out", "later", code=1)


def test_a_waiver_holds_for_more_messages_than_are_kept():
    # The symptom is the first line, so only the message matches.
    flags = [*failing('f"no plan\\nfor size {conv.x.size}, too odd"', "conv.w.size > 8"), *FEW]
    fuzz(*flags, *waivers("*too odd"), cases=150)
    kept = only_finding()[0]["messages"]
    assert len(kept) == 33 and "*too odd" in kept
    run("report", "out", *waivers("*too odd"), "--out", "same")
    exact = [message.replace("\n", "*") for message in kept if message != "*too odd"]
    run("report", "out", *waivers(*exact), "--out", "narrower", code=1)


def test_waived_errors_of_many_symptoms_make_a_bounded_number_of_findings():
    word = "''.join(np.random.choice(list('ghijklmnop'), 9))"
    flags = [*failing(f'"no plan " + {word}', "conv.w.size > 8"), *FEW]
    fuzz(*flags, *waivers("*no plan*"), cases=150)
    findings = summary()["findings"]
    assert len(findings) == 33 and sum(finding["failures"] for finding in findings) > 66
    run("report", "out", *waivers("*no plan*"), "--out", "same")
    exact = [message for finding in findings[:32] for message in finding["messages"]]
    run("report", "out", *waivers(*exact), "--out", "narrower", code=1)


@pytest.mark.parametrize("first", [None, "*status*"])
def test_a_layers_variants_keep_their_messages(first):
    Path("model.txt").write_text('--dir=FWD_I mb1ic2oc2ih4kh3n"fails"\nmb2ic2oc2ih4kh3n"passes"\n')
    backend = failing("f\"status {7 if conv.variant == 'first' else 700}\"", "len(conv.x) == 1")
    flags = ["check", "model.txt", *backend]
    run(*flags, *(waivers(first) if first else []), "--out", "out", code=0 if first else 1)
    run("report", "out", *waivers("*status 7"), "--out", "later", code=1)
    run(*flags, *waivers("*status 7", more="case = batch=1\n"), "--out", "case", code=1)
    assert summary("case")["verdict"] == "FAIL"


def test_an_error_shows_the_output_of_its_own_variant():
    run("generate", "--only", "f32 2d forward", "--seed", 1, "--cases", 1, "--out", "cases")
    backend = failing('"bad " + conv.variant', when="True")
    _, first, second = run("replay", "cases/case-000000.hlo", *backend, code=1).split("FAIL  ")
    for text, own, other in [(first, "first", "second"), (second, "second", "first")]:
        assert f"\n           ValueError: bad {own}\n" in text
        assert f"bad {other}" not in text


def test_a_crash_is_not_named_after_what_a_passing_variant_printed():
    fault = """    import os, sys
    if conv.variant == 'second': os.abort()
    print('assertions are enabled', file=sys.stderr, flush=True)
    x = np.pad"""
    variants = ("    layouts=", "    variants=['first', 'second'],\n    layouts=")
    backend = example(("    x = np.pad", fault), variants)
    text = fuzz(*backend, *FEW, cases=3, code=1)
    assert "SIGABRT" in text and "assertions" not in text
    assert "reproduced" in run("replay", only_finding()[1], *backend, code=1)
