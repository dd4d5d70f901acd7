"""No command destroys an input, or a file that it did not write."""

import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from conftest import DATA, PROGRAM, fuzz, only_finding, run, summary, zoo

FAULT = zoo("every-group-reads-first")


def contents(folder="."):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.mark.parametrize("output", ["case.hlo", "./case.hlo", "link.hlo"])
@pytest.mark.parametrize("command", [["eval"], ["reduce", *FAULT], ["export", "--format", "jax"]])
def test_an_output_may_not_be_the_input(command, output):
    shutil.copy(DATA / "format-1/run/findings/66755b5617.hlo", "case.hlo")
    Path("link.hlo").symlink_to("case.hlo")
    before = contents()
    assert "would overwrite case.hlo" in run(*command, "case.hlo", "--output", output, code=2)
    assert contents() == before


@pytest.mark.parametrize("command", ["eval", "reduce"])
@pytest.mark.parametrize(
    "backend",
    ["exec:python3 'my w+x' -v", "lowering+plugin:my w+x", "rewrite:sh ./my\\ w+x+naive"],
)
def test_an_output_may_not_be_a_file_of_the_backend(command, backend):
    Path("my w+x").write_text("mine")
    case = DATA / "format-1/run/findings/66755b5617.hlo"
    text = run(command, case, "--backend", backend, "--output", "my w+x", code=2)
    assert "would overwrite" in text and Path("my w+x").read_text() == "mine"


def test_an_export_leaves_an_earlier_scripts_data_alone():
    def export(seed, code=0):
        Path("large.hlo").write_text(f"""// convcheck reproducer 1
// input 0: integers seed={seed} limit=3 thinning=1
// input 1: integers seed=2 limit=3 thinning=1
ENTRY e {{
  x = f32[150,150] parameter(0)
  w = f32[150,150] parameter(1)
  y = convolution(x, w), dim_labels=bf_oi->bf
}}""")
        return run("export", "large.hlo", "--format", "jax", "--output", "out/bug.py", code=code)

    Path("out").mkdir()
    export(1)
    first = contents("out")
    export(3)
    script = Path("out/bug.py")
    assert script.read_bytes() != first.pop(script) and first.items() < contents("out").items()
    min(first).write_text("mine")
    before = contents("out")
    assert f"{min(first)} is in the way" in export(1, code=2)
    assert contents("out") == before


def test_generate_keeps_earlier_cases_and_the_users_files():
    generate = ["generate", "--seed", 1, "--out", "cases"]
    run(*generate, "--cases", 3)
    Path("cases/case-000000.hlo").unlink()
    Path("cases/case-000009.hlo").write_text("mine")
    before = contents()
    assert "holds earlier cases" in run(*generate, "--cases", 1, code=2)
    assert "case-000009.hlo was not" in run(*generate, "--cases", 1, "--overwrite", code=2)
    assert contents() == before


@pytest.mark.parametrize(
    "flags, code",
    [
        (["--from", "out/findings", *FAULT], 2),
        (["--backend", "nosuch"], 2),
        ([*FAULT, "--option", "misspelt=1"], 2),
        ([*FAULT, "--waivers", "missing"], 2),
        ([*FAULT, "--variant", "misspelt"], 77),
    ],
)
def test_a_run_that_cannot_start_leaves_the_earlier_one(flags, code):
    fuzz(*FAULT, code=1)
    before = contents("out")
    fuzz(*flags, "--overwrite", code=code)
    assert contents("out") == before


@pytest.mark.parametrize(
    "command, code",
    [
        (["check", "out/findings"], 2),
        (["check", DATA / "two_groups.hlo", "--variant", "misspelt"], 77),
        (["replay", DATA / "two_groups.hlo", "--variant", "misspelt"], 77),
    ],
)
def test_check_and_replay_leave_an_earlier_run_that_they_read_or_cannot_replace(command, code):
    fuzz(*FAULT, code=1)
    before = contents("out")
    run(*command, *zoo(), "--out", "out", "--overwrite", code=code)
    assert contents("out") == before


def test_an_output_may_not_be_the_file_of_flags():
    Path("mine.toml").write_text("# mine\n")
    case = DATA / "format-1/run/findings/66755b5617.hlo"
    text = run("eval", case, "--config", "mine.toml", "--output", "mine.toml", code=2)
    assert "would overwrite" in text and Path("mine.toml").read_text() == "# mine\n"


def test_overwrite_removes_only_what_the_earlier_run_wrote():
    fuzz(*FAULT, code=1)
    old = only_finding()[1]
    mine = old.with_name("0123456789.hlo")
    shutil.copy(old, mine)
    fuzz(*zoo(), "--overwrite")
    assert mine.exists() and not old.exists()


def test_a_run_that_was_stopped_while_its_backend_started_can_be_resumed():
    script = f"""import os, pathlib, sys, time
if not os.path.exists("started"):
    pathlib.Path("started").touch()
    time.sleep(100)
os.execv(sys.executable, [sys.executable, "{Path(__file__).parent}/worker.py", "{PROGRAM}", "fine"])
"""
    Path("slow.py").write_text(script)
    flags = ["fuzz", "--backend", f"exec:{sys.executable} slow.py", "--out", "out"]
    with subprocess.Popen([PROGRAM, *flags, "--cases", "5"]) as process:
        while not Path("started").exists():
            assert process.poll() is None
            time.sleep(0.05)
        process.send_signal(signal.SIGTERM)
    run(*flags, "--resume")
    assert summary()["cases"] == 5


def test_a_resumed_run_keeps_the_notes_in_a_reproducer():
    fuzz(*FAULT, code=1)
    path = only_finding()[1]
    path.write_text(path.read_text() + "// reported on Monday\n")
    fuzz(*FAULT, "--resume", cases=80, code=1)
    assert "Monday" in path.read_text()


def test_import_leaves_a_users_file_that_has_the_name_of_a_case():
    run("import", DATA / "two_groups.hlo", "--out", "cases")
    (path,) = Path("cases").iterdir()
    path.write_text("mine")
    assert "was not written" in run("import", DATA / "two_groups.hlo", "--out", "cases", code=2)
    assert path.read_text() == "mine"
