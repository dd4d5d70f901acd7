"""Campaigns that meet crashes, hangs, signals and full disks."""

import os
import pty
import resource
import signal
import subprocess
import time
from pathlib import Path

import pytest
from conftest import PROGRAM, fuzz, only_finding, run, summary, worker, zoo


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def own_processes():
    """Those that have this test's folder as theirs, but for the test itself."""
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            if (folder / "cwd").readlink() == Path.cwd() and int(folder.name) != os.getpid():
                found.append(folder.name)
        except OSError:
            pass
    return found


def start(*flags, **options):
    command = [PROGRAM, "fuzz", "--seed", "1", "--out", "out", *map(str, flags)]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, start_new_session=True, **options)


def test_a_segfault_is_a_finding_with_its_signal_and_last_output():
    fuzz(*zoo("segfault"), "--jobs", 2, code=1)
    finding, path = only_finding()
    assert (finding["outcome"], finding["message"]) == ("crash", "SIGSEGV")
    assert finding["input_elements"] == 2 and "stride=2" in finding["case"]
    assert "// output: launching the strided kernel" in path.read_text()
    assert "// crashed in: convcheck::zoo::" in path.read_text()
    assert summary()["cases"] == 60 and summary()["backends"][0]["cases"]["pass"] > 20
    assert "\nPASS: " in run("replay", "--as-recorded", path, *zoo("segfault"))


def test_a_crash_in_a_batch_is_blamed_on_its_own_case():
    # Both faults need a stride, but the second only returns an error.
    for fault in ("segfault", "hostile-text"):
        fuzz(*zoo(fault), "--reduce-time", 0, cases=400, out=fault, code=1)
    crashing, erring = (summary(fault)["backends"][0] for fault in ("segfault", "hostile-text"))
    assert crashing["cases"]["crash"] == erring["cases"]["error"] > 50
    assert crashing["coverage"] == erring["coverage"]


def test_a_batch_does_not_outlast_the_time_and_its_rest_is_resumed():
    # After 300 quick runs, each takes 0.3 s.
    run("fuzz", "--seed", 1, "--time", "1s", "--jobs", 1, "--out", "out", *zoo("slows-down"))
    assert summary()["backends"][0]["cases"]["pass"] <= 305
    cases = summary()["resume"]["next"] + 10
    run("fuzz", "--resume", "--cases", cases, "--out", "out", *zoo("slows-down"))
    fuzz(*zoo(), cases=cases, out="whole")
    assert summary()["case_digest"] == summary("whole")["case_digest"]


@pytest.mark.parametrize(
    ("fault", "message"),
    [("segfault-through-own-handler", "SIGSEGV"), ("abort-with-damaged-stack", "SIGABRT")],
)
def test_reading_the_stack_does_not_change_how_a_crash_ends(fault, message):
    fuzz(*zoo(fault), "--reduce-time", 0, cases=15, code=1)
    assert {f["message"] for f in summary()["findings"]} == {message}


def stop_while_reducing(*flags):
    """Returns the exit code."""
    ours, theirs = pty.openpty()
    process = start(*flags, "--reduce-time", "1h", stderr=theirs)
    os.close(theirs)
    progress = b""
    while b"reducing a failure" not in progress:
        progress += os.read(ours, 1 << 16)
    process.terminate()
    return process.wait(timeout=60)


def test_a_signal_ends_a_reduction_and_nothing_unseen_is_claimed():
    assert stop_while_reducing(*zoo("wrong-with-stride,takes-50-ms")) == 1
    assert "only some" not in only_finding()[1].read_text()


def test_a_failure_that_a_signal_left_is_taken_up_even_if_the_time_has_passed():
    Path("other").write_text("[waiver]\noutcome = hang\nreason = Another fault.\n")
    flags = [*zoo("wrong-with-stride,takes-50-ms"), "--waivers", "other", "--jobs", 1]
    stop_while_reducing(*flags)
    assert not summary()["findings"]
    run("fuzz", "--resume", "--out", "out", "--time", "1ms", "--reduce-time", 0, *flags, code=1)


def test_two_assertions_are_two_findings():
    fuzz(*zoo("abort-on-reversal,abort-on-cropping"), code=1)
    assert [f["message"] for f in summary()["findings"]] == ["SIGABRT", "SIGABRT"]
    assert len({f["cause"] for f in summary()["findings"]}) == 2


@pytest.mark.large
def test_a_hang_is_reduced_and_leaves_nothing_behind():
    # Measuring the class would wait out hangs for half of the time for reducing.
    small = ["--max-elements", 32, "--reduce-time", "10s"]
    fuzz(*zoo("hang"), "--timeout", "300ms", *small, cases=5, code=1)  # Only the last one hangs.
    # On a busy machine a healthy case may overrun so short a limit once.
    (finding,) = [f for f in summary()["findings"] if "// flaky" not in f["reproducer"]]
    assert finding["outcome"] == "hang" and finding["input_elements"] == 2
    assert own_processes() == []


def test_exhausted_memory_is_a_finding():
    fuzz(*zoo("out-of-memory"), "--memory-limit", 100, "--reduce-time", 0, cases=15, code=1)
    assert {f["message"] for f in summary()["findings"]} == {
        "out of memory: above the limit of 100 MiB"
    }


def test_a_poisoned_device_costs_no_other_case():
    fuzz(*zoo("device-lost"), code=1)
    finding, _ = only_finding()
    assert finding["message"] == "an illegal memory access" and "rhs_reversal" in finding["case"]


def test_a_flaky_failure_is_kept_with_its_rate():
    fuzz(*zoo("flaky"), cases=100, code=1)
    flaky = [f for f in summary()["findings"] if "// flaky: failed in " in f["reproducer"]]
    assert flaky
    run("replay", Path("out") / flaky[0]["file"], *zoo("flaky"), code=1)


def test_killing_the_parent_leaves_no_process_and_no_file():
    parent = start(*zoo("hang"), "--jobs", 2)
    wait_until(lambda: list(Path("tmp").glob("*/litter-*")))
    os.killpg(parent.pid, signal.SIGKILL)
    parent.wait()
    wait_until(lambda: own_processes() == [])
    assert list(Path("tmp").iterdir()) == []


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_stop_signal_writes_the_reports(stop):
    parent = start("--backend", "naive", "--time", "10m")
    wait_until(Path("out/report.html").exists)
    parent.send_signal(stop)
    assert parent.wait() == 128 + stop
    assert summary()["state"] == "interrupted"
    assert "interrupted" in Path("out/report.html").read_text()


def test_a_stop_during_reduction_does_not_make_a_waived_failure_new():
    Path("known").write_text("[waiver]\ncase = only reversal\nreason = known\n")
    parent = start(*zoo("hang"), "--timeout", "1s", "--waivers", "known", "--jobs", 1)
    hangs = set()
    wait_until(lambda: hangs.update(Path("tmp").glob("*/litter-*")) or len(hangs) > 1)
    parent.terminate()
    assert parent.wait() == 128 + signal.SIGTERM
    assert summary()["findings"] == [] and summary()["resume"]["pending"]


def test_a_killed_run_resumes_to_the_same_result():
    backend = zoo("reversal-ignored")
    parent = start(*backend, "--cases", 10**9, "--jobs", 2)
    wait_until(lambda: Path("out/summary.json").exists() and summary()["findings"])
    parent.kill()
    parent.wait()
    assert summary()["state"] == "running"
    assert "holds an earlier run" in fuzz(*backend, code=2)
    assert "repeat the run's --backend" in run("fuzz", "--resume", "--out", "out", code=2)
    assert "another --seed" in run(
        "fuzz", "--resume", "--out", "out", *backend, "--seed", 2, code=2
    )
    cases = summary()["resume"]["next"] + 200
    run("fuzz", "--resume", "--out", "out", "--cases", cases, *backend, code=1)
    fuzz(*backend, cases=cases, out="whole", code=1)
    for key in ("cases", "case_digest", "backends"):
        assert summary()[key] == summary("whole")[key]
    assert only_finding()[0]["failures"] == only_finding("whole")[0]["failures"]


def test_a_full_disk_keeps_what_was_saved():
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20000, 20000))

    fuzz("--backend", "naive")
    resume = ["fuzz", "--resume", "--out", "out", "--cases", 100]
    assert "cannot write out/summary.json" in run(*resume, code=2, preexec_fn=limit_file_size)
    assert summary()["cases"] == 60
    assert sorted(os.listdir("out")) == ["findings", "junit.xml", "report.html", "summary.json"]
    run(*resume)
    assert summary()["cases"] == 100


def test_a_folder_is_overwritten_only_on_request_and_never_while_in_use():
    fuzz(*zoo("always-wrong"), cases=1, code=1)
    Path("out/notes.txt").write_text("mine")
    parent = start("--backend", "naive", "--time", "10m", "--overwrite")
    wait_until(lambda: not os.listdir("out/findings") and Path("out/report.html").exists())
    assert "in use" in fuzz("--overwrite", code=2)
    parent.terminate()
    parent.wait()
    assert Path("out/notes.txt").read_text() == "mine"


def test_a_crash_after_which_the_backend_never_starts_again_is_still_a_finding():
    assert "is unavailable" in fuzz(*worker("takes-the-device"), "--reduce-time", "1s", code=1)
    assert only_finding()[0]["message"] == "SIGSEGV"


def test_eval_outlives_its_backend():
    Path("case.hlo").write_text("""// convcheck reproducer 1
// input 0: values 1 2 3 4
// input 1: values 5 6
ENTRY e {
  x = f32[1,1,4] parameter(0)
  w = f32[1,1,2] parameter(1)
  y = convolution(x, w), window={size=2 stride=2 rhs_reversal=1}, dim_labels=bf0_oi0->bf0
}""")
    evaluate = ["eval", "case.hlo", "--output", "y.npy"]
    assert "crashed with SIGSEGV" in run(*evaluate, *zoo("segfault"), code=1)
    assert "no result within 0.5s" in run(*evaluate, *zoo("hang"), "--timeout", "0.5s", code=1)
    text = run(*evaluate, *zoo("exits"), code=1)
    assert "crashed with exit code 0" in text and not Path("y.npy").exists()


def test_overwriting_spares_what_is_being_replayed_and_the_users_own_files():
    fuzz(*zoo("always-wrong"), cases=1, code=1)
    _, path = only_finding()
    run("replay", "out/findings", *zoo(), "--out", "out", "--overwrite", code=2)
    path.rename("out/findings/mine.hlo")
    fuzz(*zoo(), "--overwrite")
    assert os.listdir("out/findings") == ["mine.hlo"]


def test_a_large_case_is_not_a_hang():
    Path("large.hlo").write_text("""// convcheck reproducer 1
// input 0: integers seed=1 limit=3 thinning=1000
// input 1: integers seed=2 limit=3 thinning=1000
ENTRY e {
  x = f32[300,300] parameter(0)
  w = f32[300,300] parameter(1)
  y = convolution(x, w), dim_labels=bf_oi->bf
}""")
    run("replay", "large.hlo", "--backend", "naive", "--timeout", "1ms")
