"""compare, and replay under git bisect."""

import json
import re
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import BUILD, DATA, PROGRAM, SOURCE, ZOO, execute, require, run
from junitparser import JUnitXml

GROUPS = "every-group-reads-first"
REVERSAL = "reversal-ignored"
KNOWN = DATA / "format-1/run/findings/66755b5617.hlo"  # Of GROUPS, on the variant "default".


def side(version, faults="", *options):
    settings = [f"version={version}", f"faults={faults}", *options]
    return [ZOO, *(f"option={setting}" for setting in settings)]


def compare(*words, cases=60, **options):
    return run("compare", *words, "--seed", 1, "--cases", cases, "--out", "out", **options)


def report():
    return json.loads(Path("out/compare.json").read_text())


def counts():
    return {name: entry["cases"] for name, entry in report()["changes"].items() if entry["cases"]}


def files(change):
    return [Path("out", f["file"]) for f in report()["changes"][change]["findings"]]


def scripted(name, condition):
    """A worker that computes nothing: it declines a request, or has an error where it is told."""
    Path(name).write_text(f"""import json, os, sys
version = os.environ.get("RELEASE", "")
print(json.dumps({{"protocol": 1, "name": "py", "version": version}}), flush=True)
for line in sys.stdin:
    request = json.loads(line)
    status = "error" if {condition} else "unsupported"
    print(json.dumps({{"id": request["id"], "status": status, "message": "no"}}), flush=True)
""")
    return f"exec:{sys.executable} {name}"


def test_regressions_fixes_and_shared_faults_are_told_apart_and_reduced():
    old, new = side(1, f"stride-3,{REVERSAL}"), side(2, f"stride-3,{GROUPS}")
    text = compare(*old, *new, "--jobs", 2, cases=150, code=1)
    assert set(counts()) == {"regression", "fixed", "shared"}
    for change, needs in (("regression", "group_count"), ("fixed", "reversal")):
        assert all(needs in path.read_text() for path in files(change))
    assert any("stride=3" in path.read_text() for path in files("shared"))
    # Where luck hides the shared fault on the old side, a case may reduce no further.
    regression, *lucky = files("regression")
    assert all("stride=3" in path.read_text() for path in lucky)
    assert "// version: 2\n" in regression.read_text()
    assert "// passes in: 1\n" in regression.read_text()
    assert report()["changes"]["regression"]["findings"][0]["input_elements"] == 4
    printed = shlex.split(re.search(r"replay +convcheck (.*)", text)[1])
    assert "passes in 1, first fails in 2" in run(*printed, code=1)
    (suite,) = JUnitXml.fromfile("out/junit.xml")
    assert suite.failures == 2 + len(lucky) and suite.skipped >= 1


def test_fixes_and_shared_faults_alone_pass():
    text = compare(*side(1, f"{GROUPS},{REVERSAL}"), *side(2, GROUPS), "--quiet")
    assert set(counts()) == {"fixed", "shared"}
    assert re.fullmatch(r"PASS: no regression, .*; \d+ of 60 cases compared\n", text)


def test_a_fault_that_only_grew_is_a_regression_on_the_cases_that_it_gained():
    # The same symptom on the same variant, and the wider class holds the narrower.
    compare(*side(1, "stride-3"), *side(2, "wrong-with-stride"), code=1)
    assert counts()["regression"] > 0 and counts()["shared"] > 0
    for path in files("regression"):
        run("replay", path, "--backend", ZOO, "--option", "faults=stride-3")
        run("replay", path, "--backend", ZOO, "--option", "faults=wrong-with-stride", code=1)


def test_a_fault_that_both_have_at_random_is_no_regression():
    compare(*side(1, "flaky"), *side(2, "flaky"), "--reduce-time", 0, cases=150)
    assert set(counts()) == {"shared"}


def test_a_new_fault_that_comes_at_random_is_a_regression():
    compare(*side(1), *side(2, "flaky"), "--reduce-time", 0, code=1)


def test_a_failure_that_never_returns_is_neither_a_regression_nor_a_pass():
    once = scripted("once.py", "not os.path.exists('seen') and not open('seen', 'w').close()")
    assert "too rare to compare" in compare("naive", once, cases=5, code=2)
    assert counts()["unsteady"] == 1 and "regression" not in counts()


def test_a_new_crash_is_a_regression():
    text = compare(*side(1), *side(2, "segfault"), "--reduce-time", 0, cases=10, code=1)
    assert re.search(r"^REGRESSION  zoo  crash: SIGSEGV", text, re.M)


def test_a_failure_on_a_case_that_the_old_side_declines_is_listed_and_no_regression():
    old = side(1, "declines-all")
    text = compare(*old, *side(2, GROUPS), code=77)
    assert "NEW-ONLY  zoo  wrong result" in text and set(counts()) == {"new-only"}
    assert report()["gained"] > 50 and report()["compared"] == 0


def test_a_variant_that_now_declines_is_listed():
    text = compare(*side(1, "", "variants=pair"), *side(2, "declines-all", "variants=pair"))
    assert "DECLINED  zoo" in text and counts()["declined"] > 50


def test_declined_cases_are_listed_and_most_of_them_are_no_pass():
    text = compare(*side(1), *side(2, "declines-most"), code=2)
    assert "DECLINED  zoo" in text and "2 checked too few" in text and counts()["declined"] > 40
    run("replay", files("declined")[0], "--backend", ZOO)
    run("replay", files("declined")[0], "--backend", ZOO, "--option=faults=declines-most", code=77)


def declaring(name, *changes):
    """The plain worker, with other capabilities."""
    text = (SOURCE / "tests/cli/plain_worker.py").read_text()
    for old, new in changes:
        assert old in text
        text = text.replace(old, new)
    Path(name).write_text(text)
    return f"exec:{sys.executable} {name}"


NO_PADDING = ('"padding", ', "")


def test_a_feature_that_the_new_side_leaves_to_convcheck_is_declined():
    sides = [declaring("old.py"), declaring("new.py", NO_PADDING)]
    text = compare(*sides, "--only", "f32 padding", cases=20)
    assert re.search("DECLINED .* only since convcheck padded or cropped the input", text)
    compare(*reversed(sides), "--only", "f32 padding", "--overwrite", cases=20)
    assert counts() == {}
    text = compare(sides[1], sides[1], "--only", "f32 padding", "--overwrite", cases=5, code=77)
    assert "neither side itself" in text


def test_the_cases_are_not_narrowed_to_what_the_new_side_declares():
    narrow = ('"activations"', '"x_range": [-100, 100], "activations"')
    sides = [declaring("old.py", NO_PADDING), declaring("new.py", narrow)]
    only = "s8 2d padding !asymmetric-padding !negative-padding !lhs-dilation wide_data"
    done = subprocess.run(
        [PROGRAM, "compare", *sides, "--only", only, "--seed=1", "--cases=10", "--out=out"],
        capture_output=True,
        text=True,
    )
    assert re.search("DECLINED .* a narrower range for x", done.stdout), done


@pytest.mark.parametrize("only", [[], ["--variant", "default"]])
def test_a_variant_that_one_side_lacks_does_not_stop_the_comparison(only):
    styles = side(1, "", "variants=styles")
    compare(*styles, *side(2, GROUPS), *only, cases=20, code=1)
    assert report()["sides"][1]["own_implementations"] == ["default"]


def test_a_variant_that_broke_counts_although_another_fails_on_both_sides():
    Path("w.py").write_text("""import json, sys
variants = [{"name": "a"}, {"name": "b"}]
print(json.dumps({"protocol": 1, "name": "py", "variants": variants}), flush=True)
for line in sys.stdin:
    request = json.loads(line)
    open(request["output"], "wb").write(open("y.npy", "rb").read())
    status = "error" if request["variant"] in sys.argv else "ok"
    print(json.dumps({"id": request["id"], "status": status, "message": "no"}), flush=True)
""")
    run("eval", KNOWN, "--output", "y.npy")
    old, new = (f"exec:{sys.executable} w.py {failing}" for failing in ("a", "a b"))
    assert "on another variant from new" in run("compare", old, new, "--replay", KNOWN, code=1)
    run("compare", new, old, "--replay", KNOWN)
    compare(old, new, "--from", KNOWN, "--reduce-time", 0, cases=1, code=1)
    assert counts() == {"regression": 1, "shared": 1}


def test_versions_in_order_name_the_first_that_fails():
    good, bad = [*side(1), *side(2)], [*side(3, GROUPS), *side(4, GROUPS)]
    text = run("compare", *good, *bad, "--replay", KNOWN, "--out", "out", code=1)
    assert "passes in 1, first fails in 3\n" in text
    assert [report()["histories"][0][key] for key in ("last_good", "first_bad")] == ["2", "3"]
    assert "fails in 3, is fixed in 1" in run("compare", *bad, *good, "--replay", KNOWN)
    assert "fails in every version" in run("compare", *bad, "--replay", KNOWN)
    absent = ["plugin:absent.so", "label=2.5"]
    text = run("compare", *good, *absent, *bad, "--replay", KNOWN, code=1)
    assert "first fails in 3 or 2.5" in text
    assert "versions passes in 1, first fails in 3" in compare(*good, *bad, "--overwrite", code=1)


def test_a_file_whose_variant_no_version_has_is_not_checked():
    sides = [*side(1, "", "variants=styles"), *side(2, "", "variants=styles")]
    assert "does not offer default" in run("compare", *sides, "--replay", KNOWN, code=77)


def test_each_side_has_its_own_environment():
    worker = scripted("w.py", "False")
    text = compare(worker, "env=RELEASE=7", worker, "env=RELEASE=8 b", cases=1, code=77)
    assert "old: py 7\n" in text and "new: py 8 b\n" in text


def test_each_side_has_its_own_library_folder():
    for folder in ("old", "new", "empty"):
        Path(folder).mkdir()
    Path("release.c").write_text("int release;")
    execute("cc", "-shared", "-fPIC", "release.c", "-o", "old/librelease.so")
    shutil.copy("old/librelease.so", "new")
    example = [SOURCE / "examples/plugin/example.c", f"-I{SOURCE}/backends/include"]
    link = ["-Wl,--no-as-needed", "-Lold", "-lrelease", "-Wl,--enable-new-dtags,-rpath,$ORIGIN/old"]
    execute("cc", "-shared", "-fPIC", *example, *link, "-o", "plugin.so")
    plugin = "plugin:./plugin.so"
    compare(plugin, "library=old", plugin, "library=new")
    # Left to the loader, this would compare the old library with itself.
    assert "loaded no library from" in compare(plugin, plugin, "library=empty", code=2)


@pytest.mark.parametrize(
    "words, code, cause",
    [
        (["naive"], 2, "an old and a new side"),
        (["label=a", "naive", "naive"], 2, "must follow the backend"),
        (["naive", "naive", "threads=2"], 2, "Did you mean option=threads=2?"),
        (["naive", "naive", "option=threads=2"], 2, "side 2: naive: no backend of this run has"),
        (["naive", "naive", "--option", "threads=2"], 2, "has the option 'threads'"),
        (["naive", "naive", "env=A"], 2, "is not env=NAME=VALUE"),
        (["naive", "onednn", "python=python3"], 2, "takes no interpreter"),
        (["naive", "xla", "python=absent"], 77, "side 2: xla is unavailable: cannot run absent"),
        (["naive", "onednn", "library=tmp"], 77, "is no installed oneDNN"),
        (["naive", "naive", "--replay", KNOWN], 2, "excludes"),
    ],
)
def test_a_side_that_cannot_be_had_is_named(words, code, cause):
    assert cause in compare(*words, code=code)
    assert not Path("out").exists()


def test_only_an_earlier_comparison_is_overwritten():
    compare(*side(1), *side(2, GROUPS), code=1)
    (old,) = files("regression")
    mine = shutil.copy(old, old.with_name("mine.hlo"))
    assert "add --overwrite" in compare("naive", "naive", code=2)
    overwrite = ["naive", "naive", "--overwrite"]
    assert "which this command reads" in compare(*overwrite, "--from", old, code=2)
    assert "is kept" in compare(*overwrite, "--variant", "misspelt", code=77)
    assert old.exists()
    assert json.loads(compare(*overwrite, "--json")) == report()
    assert list(old.parent.iterdir()) == [mine]
    Path("out/junit.xml").write_text("mine")
    assert "was not written by" in compare(*overwrite, code=2)


def test_a_stop_signal_writes_the_report():
    command = [PROGRAM, "compare", "naive", "naive", "--time", "10m", "--out", "out"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGTERM)
        process.stdout.read()
    assert process.returncode == 128 + signal.SIGTERM and report()["state"] == "interrupted"


@pytest.mark.parametrize("flag, culprit", [("--bisect", "breaks"), ("--bisect-fix", "fixes")])
def test_git_bisect_skips_commits_that_do_not_build_or_fail_otherwise(flag, culprit):
    require(shutil.which("git"), "git")
    before, after = ("", GROUPS) if culprit == "breaks" else (GROUPS, "")
    commits = [("first", before), ("unbuilt", None), ("crashes", "exits"), ("unbuilt", None)]
    commits += [("unbuilt", None), ("harmless", before), (culprit, after), ("last", after)]
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@localhost"]
    execute(*git, "init", "-q")
    for subject, faults in commits:
        plugin = "absent.so" if faults is None else BUILD / "tests/libconvcheck_zoo.so"
        Path("flags.toml").write_text(f'backend = "plugin:{plugin}"\noption = "faults={faults}"\n')
        execute(*git, "add", "flags.toml")
        execute(*git, "commit", "-q", "--allow-empty", "-m", subject)
    execute(*git, "bisect", "start", "HEAD", f"HEAD~{len(commits) - 1}")
    replay = ["replay", KNOWN, "--config", "flags.toml", flag]
    execute(*git, "bisect", "run", PROGRAM, *replay)
    assert execute(*git, "log", "-1", "--format=%s", "refs/bisect/bad") == culprit + "\n"
    for skipped in ("refs/bisect/bad~4", "refs/bisect/bad~5"):
        execute(*git, "checkout", "-q", skipped)
        run(*replay, code=125)


@pytest.mark.parametrize("words", [["absent.hlo"], [KNOWN, "--no-such-flag"]])
def test_bad_input_ends_a_bisection_and_blames_no_commit(words):
    run("replay", *words, "--bisect", code=128)


def test_the_nightly_jobs_waivers_do_not_make_a_bad_commit_good():
    Path("all.waivers").write_text("[waiver]\nbackend = zoo\nreason = known\n")
    Path("flags.toml").write_text('waivers = "all.waivers"\n')
    replay = ["replay", KNOWN, "--backend", ZOO, f"--option=faults={GROUPS}", "--config=flags.toml"]
    run(*replay)
    run(*replay, "--bisect", code=1)
    run(*replay, "--bisect-fix")
    run(*replay, "--bisect", "--waivers", "all.waivers", code=128)
