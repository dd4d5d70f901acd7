"""Help, suggestions, completion, the configuration file, output flags, and waiver files."""

import json
import os
import pty
import re
import select
import shutil
import subprocess
from pathlib import Path

import pytest
from conftest import DATA, execute, fuzz, require, run, summary, zoo

FAULTS = zoo("every-group-reads-first,reversal-ignored")


def commands():
    return re.findall(r"^  (\w+)", run("--help").split("Subcommands:")[1].split("\n\n")[0], re.M)


@pytest.mark.parametrize(
    "words, message",
    [
        (["fuz"], "'fuz' is no command. Did you mean 'fuzz'?"),
        (["rpelay", "--help"], "Did you mean 'replay'?"),
        (["help", "comprae"], "Did you mean 'compare'?"),
        (["xyzzy"], "'convcheck help' lists them"),
        (["fuzz", "--bakend=naive"], "'--bakend' is no flag of fuzz. Did you mean '--backend'?"),
        (["fuzz", "-cases", "5"], "Did you mean '--cases'?"),
        (["eval", "m.hlo", "--out", "y.npy"], "Did you mean '--output'?"),
        (["report", "a", "--out", "b", "--seed", "1"], "no flag of report, only of fuzz"),
        (["--seed", "fuzz"], "'--seed' must follow the command"),
        (["--verison"], "Did you mean '--version'?"),
        (["completion", "csh"], "only for bash and zsh"),
        (["fuzz", "--waivers", "corpus/onednn"], "shipped waivers are named cudnn, iree, litert"),
    ],
)
def test_a_mistyped_word_gets_a_suggestion(words, message):
    assert message in run(*words, code=2)


def test_help_for_a_command_is_its_help_flag():
    assert run("help") == run("--help")
    for command in commands():
        assert run("help", command) == run(command, "--help")


def test_the_man_page_has_every_flag_and_renders_cleanly():
    require(shutil.which("man"), "man")
    Path("convcheck.1").write_text(run("man"))
    page = execute("man", "--warnings", "-l", "convcheck.1", env={**os.environ, "MANWIDTH": "100"})
    assert page.startswith("CONVCHECK(1)") and "warning" not in page
    sections = dict(re.findall(r"^   (\w+)\n(.*?)(?=^ {0,3}\w)", page, re.M | re.S))
    for command in commands():
        for flag in re.findall(r"^  (--[\w-]+)", run("help", command), re.M):
            assert re.search(rf"^ +{flag}\s", sections[command], re.M), (command, flag)


def press_tab(shell, setup, line):
    """The words of the line after an interactive shell has completed it."""
    ours, theirs = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", "HOME": os.getcwd()}
    terminal = {"stdin": theirs, "stdout": theirs, "stderr": theirs, "start_new_session": True}
    with subprocess.Popen(shell, env=environment, **terminal) as process:
        os.close(theirs)
        os.write(ours, f'{setup}; convcheck() {{ echo "<$*>"; }}; PS1=re"ady:"\n'.encode())
        seen = ""
        try:
            for awaited, typed in (("ready:", line + "\t\n"), (r"<([^$<>]*)>", "")):
                while not (found := re.search(awaited, seen)):
                    assert select.select([ours], [], [], 60)[0], seen
                    seen += os.read(ours, 1 << 16).decode(errors="replace")
                os.write(ours, typed.encode())
                seen = ""
        finally:
            process.kill()
            os.close(ours)
    return found[1]


@pytest.mark.parametrize("shell", ["bash", "zsh"])
@pytest.mark.parametrize(
    "typed, completed",
    [
        ("compa", "compare"),
        ("fuzz --max-f", "fuzz --max-findings"),
        ("fuzz --backend one", "fuzz --backend onednn"),
        ("fuzz --profile=la", "fuzz --profile=layers"),
        ("fuzz --waivers cu", "fuzz --waivers cudnn"),
        ("replay --quiet my", "replay --quiet my case.hlo"),
        ("compare naive gr", "compare naive group-converter"),
    ],
)
def test_a_shell_completes(shell, typed, completed):
    require(shutil.which(shell), shell)
    Path("my case.hlo").touch()
    Path("script").write_text(run("completion", shell))
    start = {"bash": ["bash", "--norc", "-i"], "zsh": ["zsh", "-f", "-i"]}[shell]
    setup = "autoload compinit; compinit -u; " * (shell == "zsh") + "source ./script"
    assert press_tab(start, setup, f"convcheck {typed}").rstrip("=") == completed


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_configuration_file_gives_flags_and_the_command_line_wins(encoding):
    text = """seed = 5  # It's for every command that has one.
level = "full"
cases = 9
[fuzz]
backend = "naive"
time = "10m"
out = "run #1, a"
backend = ["lowering",  # A second.
           "group-converter"]
quiet = true
[conform]
jobs = 3
"""
    Path("job.toml").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert run("fuzz", "--config", "job.toml", "--cases", 20).count("\n") == 1
    ran = summary("run #1, a")
    assert (ran["campaign"]["seed"], ran["cases"], len(ran["backends"])) == ("5", 20, 3)
    run("--config", "job.toml", "fuzz", "--time", "200ms", "--backend", "naive", "--out", "out")
    assert len(summary()["backends"]) == 1 and summary()["campaign"]["cases"] is None
    assert "9 cases of seed 5" in run("generate", "--config", "job.toml", "--out", "cases")


@pytest.mark.parametrize(
    "text, message",
    [
        ("sede = 1", "job.toml: 'sede' is no flag. Did you mean 'seed'?"),
        ("[fuz]\nseed = 1", "[fuz] is no command. Did you mean 'fuzz'?"),
        ("[report]\nseed = 1", "'seed' is no flag of report"),
        ("cases = many", "'many' is not a whole number"),
        ('out = "a', "job.toml:1: a quote is not closed"),
        (None, "job.toml was not readable"),
    ],
)
def test_a_bad_configuration_file_names_the_cause(text, message):
    if text:
        Path("job.toml").write_text(text)
    assert message in run("fuzz", "--config", "job.toml", code=2)


@pytest.mark.parametrize(
    "words",
    [
        ["fuzz", "--seed", 1, "--cases", 30, *FAULTS],
        ["conform", "--case", "*reversed*", "--max-work", 500, *FAULTS],
        ["replay", DATA / "two_groups.hlo", *FAULTS],
        ["report", DATA / "format-1/run"],
    ],
    ids=lambda words: words[0],
)
def test_json_and_quiet_leave_nothing_else(words):
    printed = run(*words, "--out", "out", "--json", "--quiet", code=1)
    assert json.loads(printed) == summary()
    line = run(*words, "--out", "other", "--quiet", code=1)
    assert line == f"FAIL: {summary()['explanation']}\n"


def test_backends_as_json():
    flags = ["--backend", "group-converter", "--backend", "exec:absent", "--json"]
    there, absent = json.loads(run("backends", DATA / "two_groups.hlo", *flags, code=77))
    assert [variant["name"] for variant in there["variants"]] == ["F3", "F4", "F5"]
    assert not absent["available"] and "cannot run absent" in absent["why"]


def test_shipped_waivers_go_by_name_unless_a_file_has_it():
    Path("onednn").mkdir()
    fuzz("--backend", "naive", "--waivers", "onednn", "--waivers", "cudnn")
    assert "onednn.waivers:5 (bf16" in Path("out/summary.json").read_text()
    assert "cudnn-9.19.waivers:" in Path("out/summary.json").read_text()
    Path("xla").write_text("mine")
    assert "xla:1:1: expected" in fuzz("--waivers", "xla", code=2)


def test_a_waiver_file_in_latin_1():
    text = "[waiver]\nbackend\xa0=\xa0zoo\n\xa0\xa0reason = déjà vu\n"
    Path("known").write_bytes(text.encode("latin-1"))
    fuzz(*FAULTS, "--waivers", "known")
    assert {finding["waiver"] for finding in summary()["findings"]} == {"déjà vu"}


@pytest.mark.parametrize("encoding", [None, "utf-8", "utf-16"])
def test_waive_adds_a_runs_findings_and_keeps_the_rest(encoding):
    fuzz(*FAULTS, cases=100, code=1)
    first, second = (finding["name"] for finding in summary()["findings"])
    known, earlier = Path("known"), b""
    if encoding:
        earlier = "# Mine.\r\n[waiver]\r\nbackend = gone\r\nreason = old".encode(encoding)
        known.write_bytes(earlier)
        known.chmod(0o640)
    waive = ["waive", "out", "--into", "known", "--reason"]
    assert "added 1 finding" in run(*waive, "see #12, café", "--finding", first)
    fuzz(*FAULTS, "--waivers", "known", cases=100, out="half", code=1)
    assert {f["waiver"] for f in summary("half")["findings"]} == {"see #12, café", ""}
    assert second in run(*waive, "later")
    fuzz(*FAULTS, "--waivers", "known", cases=100, out="all")
    written = known.read_bytes()
    assert "no new finding" in run(*waive, "again")
    assert "no run has a finding 'x'" in run(*waive, "r", "--finding", "x", code=2)
    assert "one line" in run(*waive, "a\nbackend = *", code=2)
    assert known.read_bytes() == written and written.startswith(earlier)
    if encoding:
        assert known.stat().st_mode & 0o777 == 0o640
        assert "\n" not in written.decode(encoding).replace("\r\n", "")


def test_waive_leaves_a_file_that_holds_no_waivers():
    shutil.copytree(DATA / "format-1/run", "out")
    before = Path("out/summary.json").read_bytes()
    run("waive", "out", "--into", "out/summary.json", "--reason", "r", code=2)
    assert Path("out/summary.json").read_bytes() == before
