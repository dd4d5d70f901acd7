"""Reproducers, reduction and waivers."""

import re
import shutil
import sys
import textwrap
from pathlib import Path

import pytest
from conftest import DATA, fuzz, only_finding, run, summary, zoo
from test_worker_helper import compiler

FAULT = zoo("every-group-reads-first")


@pytest.fixture
def reproducer():
    fuzz(*FAULT, code=1)
    return only_finding()[1]


def test_a_finding_keeps_its_name_across_seeds(reproducer):
    run("fuzz", "--seed", 2, "--cases", 60, "--out", "other", *FAULT, code=1)
    assert only_finding("other")[1].name == reproducer.name


def test_replay_says_what_it_saw_and_what_differs(reproducer):
    assert ": reproduced on zoo" in run("replay", reproducer, *FAULT, code=1)
    text = run("replay", reproducer, *zoo(), "--option", "version=2.0")
    assert ": passes on zoo" in text and "version: recorded 1.0, here 2.0" in text
    Path("crash.hlo").write_text(reproducer.read_text().replace("wrong result", "crash"))
    assert ": fails differently" in run("replay", "crash.hlo", *FAULT, code=1)
    styles = [*zoo(), "--option", "variants=styles"]
    assert "zoo does not offer default" in run("replay", reproducer, *styles, code=77)


def test_a_corpus_test_holds_each_version_to_its_record(reproducer):
    def replay(fault, version, code):
        run(
            "replay",
            "--as-recorded",
            "bug.hlo",
            *fault,
            "--option",
            f"version={version}",
            code=code,
        )

    fixed = reproducer.read_text().replace("// outcome", "// passes in: 2.0\n// outcome")
    Path("bug.hlo").write_text(fixed)
    replay(FAULT, "1.0", 0)
    replay(zoo(), "1.0", 1)
    replay(zoo(), "2.0", 0)
    replay(FAULT, "2.0", 1)
    replay(zoo(), "3.0", 77)
    for out, fault, code in (("due", FAULT, 0), ("gone", zoo(), 1)):
        run("replay", "--as-recorded", "bug.hlo", *fault, "--out", out, code=code)
        assert bool(re.search("<(failure|error)", Path(out, "junit.xml").read_text())) == code


@pytest.mark.parametrize(
    "mangle",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: text.replace("\n", " \t\n").replace("  ", "\t").rstrip().encode(),
        lambda text: text.replace("  ", "\xa0 ").encode(),
        lambda text: "".join(
            f"> {part}\n"
            for line in text.splitlines()
            for part in textwrap.wrap(line, 72, break_on_hyphens=False)
        ).encode(),
    ],
    ids=["notepad", "powershell", "editor", "web-page", "quoted-mail"],
)
def test_a_reproducer_survives_the_trip(reproducer, mangle):
    Path("träveled file.hlo").write_bytes(mangle(reproducer.read_text()))
    text = run("replay", "träveled file.hlo", *FAULT, code=1)
    assert ": reproduced" in text
    assert re.search("first +(.*)", text)[1] in reproducer.read_text()


def test_reduce_cuts_a_users_module_down_to_the_faulty_convolution():
    Path("model.hlo").write_text("""ENTRY block {
      x = f32[2,9,9,8] parameter(0)
      w1 = f32[1,1,8,12] parameter(1)
      w2 = f32[3,3,4,6] parameter(2)
      a = convolution(x, w1), window={size=1x1}, dim_labels=b01f_01io->b01f
      b = transpose(abs(a)), dimensions={0,2,1,3}
      c = convolution(b, w2), window={size=3x3}, dim_labels=b01f_01io->b01f, feature_group_count=3
      ROOT d = negate(c)
    }""")
    text = run("reduce", "model.hlo", *FAULT, "--output", "small.hlo", code=1)
    assert "reduced from 1,608 to 4 input elements" in text
    assert ": reproduced" in run("replay", "small.hlo", *FAULT, code=1)
    assert "nothing to reduce" in run("reduce", "model.hlo", *zoo(), "--output", "none.hlo")
    assert not Path("none.hlo").exists()


def test_a_pasted_waiver_waives_its_finding_and_no_other():
    text = fuzz(*FAULT, code=1)
    pasted = re.search(r" *\[waiver\]\n(.+\n)+", text)[0]
    Path("known").write_text(pasted + "[waiver]\nbackend = gone\nreason = an old one\n")
    text = fuzz(*FAULT, "--waivers", "known", out="waived")
    assert "WAIVED  zoo" in text and "; 1 finding waived)" in text
    assert re.search(r"^waived \w+: zoo", text, re.M) and "\nfound " not in text
    assert re.search(r"this waiver covers [34]\d(\.\d)?% of the cases: known:1", text)
    assert re.search(r"matched nothing: known:\d+ \(an old one\)", text)
    assert only_finding("waived")[0]["failures"] > 1

    both = zoo("every-group-reads-first,reversal-ignored")
    fuzz(*both, "--waivers", "known", cases=200, out="both", code=1)
    assert sorted(f["waived"] for f in summary("both")["findings"]) == [False, True]
    fuzz(*FAULT, "--waivers", "known", "--option", "version=2.0", out="newer", code=1)


def test_the_limit_on_findings_is_reported():
    faults = zoo("every-group-reads-first,reversal-ignored")
    assert "after the limit" in fuzz(*faults, "--max-findings", 1, cases=200, code=1)
    assert len(summary()["findings"]) == 1


def test_stored_files_of_format_1_still_open():
    frozen = DATA / "format-1"
    (path,) = (frozen / "run" / "findings").iterdir()
    text = run("replay", path, *FAULT, code=1)
    assert ": reproduced" in text and re.search("first +(.*)", text)[1] in path.read_text()
    run("report", frozen / "run", "--out", "again", code=1)
    assert (
        summary("again")["backends"][0]["variants"]
        == summary(frozen / "run")["backends"][0]["variants"]
    )
    run("report", frozen / "run", "--out", "waived", "--waivers", frozen / "known.waivers")


def test_a_stored_run_of_format_1_resumes():
    shutil.copytree(DATA / "format-1" / "run", "out")
    Path("libconvcheck_zoo.so").symlink_to(FAULT[1].removeprefix("plugin:"))
    resume = ["fuzz", "--resume", "--out", "out", "--backend", "plugin:./libconvcheck_zoo.so"]
    run(*resume, *FAULT[2:], "--cases", 30, code=1)
    assert summary()["cases"] == 30 and summary()["backends"][0]["declares"]
    run(*resume, *FAULT[2:], "--cases", 60, code=1)
    assert only_finding()[0]["name"] == "66755b5617"


def test_a_resumed_run_still_waives_by_the_call_that_the_backend_received():
    Path("known").write_text("[waiver]\nwhen = !cropping\nreason = It never gets any.\n")
    flags = [*compiler(wrong="True", variants=("only",)), "--waivers", "known"]
    fuzz(*flags, "--only", "cropping f32 2d direction=forward groups=1", cases=1)
    assert "waived" in run("fuzz", "--resume", "--cases", 12, "--out", "out", *flags)


def test_a_narrower_waiver_does_not_inherit_all_that_a_wide_one_covered():
    faults = zoo("grouped-bias-repeats,reversal-ignored")
    Path("wide").write_text("[waiver]\noutcome = wrong result\nreason = All.\n")
    fuzz(*faults, "--waivers", "wide", cases=300)
    for term in ("reversal", "!reversal"):  # One of them holds for the first failure.
        Path("narrow").write_text(f"[waiver]\ncase = {term}\nreason = Some.\n")
        run("fuzz", "--resume", "--out", "out", *faults, "--waivers", "narrow", code=1)
    assert "a wider waiver" in run("waive", "out", "--into", "new", "--reason", "One.", code=2)
    names = " | ".join(finding["name"] for finding in summary()["findings"])
    Path("narrow").write_text(f"[waiver]\nfinding = {names}\nreason = Some.\n")
    run("report", "out", "--waivers", "narrow", "--out", "later", code=1)


def test_later_waivers_do_not_pass_a_layer_on_data_that_never_ran():
    layer = [DATA / "two_groups.hlo", *zoo("every-group-reads-first,wrong-on-nan")]
    Path("known").write_text("[waiver]\nwhen = feature_groups !nan\nreason = Known.\n")
    for command in ("check", "replay"):
        run(command, *layer, "--waivers", "known", code=1)
        run(command, *layer, "--out", command, code=1)
        text = run("report", command, "--waivers", "known", "--out", f"{command}2", code=2)
        assert "1 case stopped at a failure that is now waived" in text


def test_the_share_of_a_waiver_is_of_the_cases_that_ran_with_it():
    for name in ("first", "second"):
        Path(name).write_text("[waiver]\nbackend = naive\nreason = All.\n")
    fuzz("--backend", "naive", "--waivers", "first", cases=20)
    for cases in (30, 40):
        text = run("fuzz", "--resume", "--out", "out", "--cases", cases, "--waivers", "second")
        assert "100% of the cases: second:1" in text and "first:1" not in text
        assert summary()["waiver_cases"] == {"second:1 (All.)": cases - 20}


def test_a_waiver_for_only_some_variants_says_which_are_left():
    flags = compiler(wrong="conv.groups > 1", variants=("first", "second"))
    Path("known").write_text("[waiver]\nvariant = fir*\nreason = one of two\n")
    assert re.search(r"FAIL  \S+ \(second", fuzz(*flags, "--waivers", "known", code=1))
    fuzz(*flags, out="plain", code=1)
    text = run("report", "plain", "--waivers", "known", "--out", "later", code=1)
    assert re.search(r"waived +but not on second", text)


def test_the_classes_of_one_fault_are_shown_together_and_each_has_its_waiver():
    fault = zoo("whole-image-kernel-becomes-matmul")
    text = fuzz(*fault, cases=1000, code=1)
    causes = {finding["cause"] for finding in summary()["findings"]}
    assert len(causes) <= 2 < len(summary()["findings"])
    assert f"FAIL: {len(causes)} new finding" in text and "\n  similar " in text
    Path("known").write_text("".join(m[0] for m in re.finditer(r" *\[waiver\]\n(.+\n)+", text)))
    fuzz(*fault, "--waivers", "known", cases=1000, out="waived")


def test_a_waiver_on_the_reduced_case_holds_where_there_is_no_time_to_reduce():
    Path("known").write_text("[waiver]\ncase = stride\nreason = known\n")
    fuzz(*zoo("wrong-with-stride"), "--reduce-time", 0, "--waivers", "known", cases=4)
    assert {finding["waived"] for finding in summary()["findings"]} == {True}


def test_kernels_that_give_other_wrong_values_stay_apart_in_a_merged_report():
    fuzz(*FAULT, out="a", code=1)
    shutil.copytree("a", "b")
    for path in Path("b").rglob("*.*"):
        text = path.read_text().replace("default", "other").replace("] got ", "] got 1")
        path.write_text(text.replace("got 1-", "got -1").replace('"seed": "1"', '"seed": "2"'))
    run("report", "a", "b", "--out", "merged", code=1)
    assert len(summary("merged")["findings"]) == 2


def test_a_variant_that_is_never_offered_is_named():
    assert "the variant 'nosuch'" in fuzz(*zoo(), "--variant", "nosuch", cases=3, code=77)


def test_a_waiver_for_one_version_does_not_cover_another_in_a_merged_report():
    Path("known").write_text("[waiver]\nversion = 1.0\nreason = an old fault\n")
    fuzz(*FAULT, out="old", code=1)
    fuzz(*FAULT, "--option", "version=2.0", out="new", code=1)
    run("report", "old", "--waivers", "known", "--out", "one")
    run("report", "old", "new", "--waivers", "known", "--out", "both", code=1)


def test_in_a_replay_a_waived_failure_hides_no_other():
    script = """import json, sys
variants = [{"name": "a", "contract": None}, {"name": "b"}]
print(json.dumps({"protocol": 1, "name": "py", "variants": variants}), flush=True)
for line in sys.stdin:
    request = json.loads(line)
    later = request["id"] > 2
    message = "late" if later else "on " + request["variant"]
    print(json.dumps({"id": request["id"], "status": "error", "message": message}), flush=True)
"""
    Path("w.py").write_text(script)
    replay = ["replay", DATA / "two_groups.hlo", "--backend", f"exec:{sys.executable} w.py"]
    for waived, code in (("on a", 1), ("on a | on b", 1), ("on a | on b | late", 77)):
        Path("known").write_text(f"[waiver]\nmessage = {waived}\nreason = known\n")
        text = run(*replay, "--waivers", "known", code=code)
    assert text.count("error: late") == 1


def test_shards_of_different_variants_are_no_whole_run():
    for shard, variant in ((1, "F3"), (2, "F5")):
        flags = ["--backend", "group-converter", "--variant", variant, "--shard", f"{shard}/2"]
        fuzz(*flags, out=variant)
    assert "is missing" in run("report", "F3", "F5", "--out", "merged", code=2)
