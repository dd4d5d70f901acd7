"""Shards, the schedulers' scripts, and the three reports."""

import html
import json
import os
import re
import shutil
from pathlib import Path

from conftest import PROGRAM, SOURCE, execute, fuzz, only_finding, require, run, summary, zoo
from junitparser import Failure, JUnitXml

FAULT = zoo("reversal-ignored")
SCRIPT = SOURCE / "ci" / "fuzz.sh"


def test_shards_run_exactly_the_cases_of_the_whole() -> None:
    fuzz(*FAULT, cases=301, out="whole", code=1)
    for shard in (1, 2, 3):
        fuzz(*FAULT, "--shard", f"{shard}/3", "--jobs", shard, cases=301, out=f"s{shard}", code=1)
    run("report", "s1", "s2", "s3", "--out", "out", code=1)
    for key in ("cases", "case_digest", "backends"):
        assert summary()[key] == summary("whole")[key]
    assert only_finding()[0]["failures"] == only_finding("whole")[0]["failures"]
    assert only_finding()[1].read_text().startswith("// convcheck reproducer 1")
    (merged,), (whole,) = (summary(f)["discovery"]["findings"].values() for f in ("out", "whole"))
    assert merged["cases"] == whole["cases"] > 1 and abs(merged["first"] - whole["first"]) <= 3


def test_report_notices_a_missing_a_repeated_and_a_newer_shard() -> None:
    for shard in (0, 2):
        fuzz("--backend", "naive", "--shard", f"{shard}/3", out=f"s{shard}")
    assert "shard 1/3 of seed 1 is missing" in run("report", "s0", "s2", "--out", "out", code=2)
    assert summary()["verdict"] == "INCOMPLETE"
    assert "the same shard" in run("report", "s0", "s0", "--out", "twice", code=2)
    Path("s2/summary.json").write_text(json.dumps({**summary("s2"), "format": 2}))
    assert "use a newer convcheck" in run("report", "s2", "--out", "newer", code=2)


def page(folder: str = "out") -> str:
    """The text that shows before anything is unfolded."""
    text = (Path(folder) / "report.html").read_text().partition("<body>")[2]
    while (
        folded := re.sub(r"</summary>((?!<details).)*?</details>", "", text, flags=re.S)
    ) != text:
        text = folded
    return html.unescape(re.sub(r"(<[^>]*>)+", "|", text))


def test_a_long_list_of_missing_shards_is_cut() -> None:
    for shard in (1, 5):
        fuzz("--backend", "naive", "--shard", f"{shard}/1000", cases=2000, out=f"s{shard}")
    text = run("report", "s1", "s5", *(f"absent{i}" for i in range(40)), "--out", "out", code=2)
    assert len(text) < 1500 and text.endswith("and 35 more\n")
    assert summary()["gaps"][-1] == "998 of the 1,000 shards (2-4, 6-1000) of seed 1 are missing"


def test_a_waiver_for_another_version_or_variant_is_not_idle() -> None:
    entries = {"idle": "outcome = hang", "newer": "version = 99.*", "elsewhere": "variant = amx"}
    Path("known").write_text(
        "".join(f"[waiver]\nbackend = zoo\n{line}\nreason = {r}\n" for r, line in entries.items())
    )
    text = fuzz(*zoo(), "--waivers", "known")
    assert "(idle)" in text and "(newer)" not in text and "(elsewhere)" not in text
    assert "Waivers that matched no failure: 1" in page() and "(idle)" not in page()
    # It is idle after a merge if it was so in any run to which it applied.
    other = summary()
    other["unused_waivers"].append(other["inapplicable_waivers"].pop(0))
    Path("other").mkdir()
    Path("other/summary.json").write_text(json.dumps(other))
    run("report", "out", "other", "--out", "merged")
    assert summary("merged")["unused_waivers"] == ["known:1 (idle)", "known:5 (newer)"]
    assert summary("merged")["inapplicable_waivers"] == ["known:9 (elsewhere)"]


def test_the_page_opens_with_what_was_and_was_not_checked() -> None:
    fuzz("--backend", "lowering:cudnn", cases=300)
    (backend,) = summary()["backends"]
    top = page().partition("Would a longer run pay?")[0]
    assert f"|Checked|{backend['checked']} of 300 cases" in top and "|Tested|lowering" in top
    assert f"pred ({backend['unsupported_types']['pred']} declined)" in top and "f32" not in top
    assert f"shows in 1 of every {backend['checked'] // 3} such cases" in page()
    (reached,) = backend["variant_features"].values()
    assert reached == {name: n for name, n in backend["coverage"]["features"].items() if n}


def test_the_page_opens_with_what_the_command_left_out() -> None:
    fuzz(*zoo(), "--only", "f32 groups>1", "--variant", "default", cases=5)
    top = page().partition("Tested")[0]
    assert "|Limited to|cases with 'f32 groups>1'; the variant default" in top


def test_a_finding_reads_without_the_manual() -> None:
    text = fuzz(*zoo("every-group-reads-first"), code=1)
    operation = only_finding()[0]["operation"]
    assert (
        re.fullmatch(r"\d-D f32 convolution, N\w+, .*2 groups.*", operation) and operation in text
    )
    order = [operation, "convolution(f32", "got ", "needed to fail|groups", "Would a longer run"]
    places = [page().index(part, page().index("New findings")) for part in order]
    assert places == sorted(places) and "Probably little" in page()
    first = next(iter(summary()["discovery"]["findings"].values()))["first"]
    assert f"case {first - 1}\n" in text and f"at case {first} of 60" in page()
    fuzz(*zoo("every-group-reads-first"), cases=first, out="short", code=1)
    assert "1 finding showed in one case only" in page("short")


def test_the_job_script_under_github_actions() -> None:
    environment = {**os.environ, "CONVCHECK": str(PROGRAM), "GITHUB_ACTIONS": "true"}
    environment["GITHUB_STEP_SUMMARY"] = "step.md"
    for shard in ("0/2", "1/2"):
        flags = ["--cases", 40, *zoo("hostile-text")]
        log = execute(SCRIPT, "run", "results", 1, shard, *flags, env=environment, code=1)
        assert re.fullmatch(r"::stop-commands::(\S+)\n.*::\1::\n", log, re.S)
    (annotation,) = execute(SCRIPT, "merge", "results", env=environment, code=1).splitlines()
    assert annotation.startswith("::error title=convcheck finding ")
    step = Path("step.md").read_text()
    assert step.startswith("## convcheck: FAIL")
    assert re.findall("<[^>]*>", step) == ["<pre>", "</pre>"]


def test_the_slurm_script_resumes_when_it_is_requeued() -> None:
    Path("ci").symlink_to(SOURCE / "ci")
    slurm = {
        "SUBMIT_DIR": os.getcwd(),
        "ARRAY_JOB_ID": "42",
        "ARRAY_TASK_COUNT": "2",
        "ARRAY_TASK_ID": "1",
    }
    environment = {**os.environ, "CONVCHECK": str(PROGRAM)} | {
        f"SLURM_{k}": v for k, v in slurm.items()
    }
    job = ["ci/slurm-fuzz.sh", "--backend", "group-converter", "--cases"]
    assert execute(*job, 20, env=environment).startswith("seed 42")
    assert execute(*job, 40, env=environment).startswith("resuming")
    assert summary("results/42/shard-1")["cases"] == 20


def test_a_backends_text_stays_text_in_json_xml_and_the_reproducer() -> None:
    text = fuzz(*zoo("hostile-text"), code=1)
    finding, path = only_finding()
    assert finding["message"].startswith("<img src=x") and "\\xc3(" in finding["message"]
    assert "\x1b" not in text and "\\x1b[31m" in text
    assert ": reproduced" in run("replay", path, *zoo("hostile-text"), code=1)
    (suite,) = JUnitXml.fromfile("out/junit.xml")
    failed = [case for case in suite if any(isinstance(result, Failure) for result in case.result)]
    assert (suite.tests, suite.failures, len(failed)) == (2, 1, 1)
    assert "<script>document.title" in failed[0].result[0].text
    Path("known").write_text(re.findall(r" *\[waiver\]\n(?:.+\n)+", text.split("to waive")[1])[0])
    fuzz(*zoo("hostile-text"), "--waivers", "known", out="waived")


def test_the_page_in_a_browser() -> None:
    browser = shutil.which("chromium")
    require(browser, "chromium")
    fuzz(*zoo("hostile-text,every-group-reads-first"), code=1)
    # The page forbids scripts itself. Without that second line of defence the escaping must hold.
    text = re.sub('<meta http-equiv="Content-Security.*', "", Path("out/report.html").read_text())
    probe = """<script>
      const box = query => document.querySelector(query).getBoundingClientRect();
      document.body.dataset.facts = JSON.stringify({
        title: document.title, first: document.body.firstElementChild.innerText,
        findings: document.querySelectorAll('article').length, red: box('rect.wrong').width,
        foreign: document.querySelectorAll(
          'img, script, link, [src], [href]:not([href^="#"])').length,
        links: [...document.links].map(a => document.getElementById(a.hash.slice(1)).tagName),
        fold: box('ul.index:last-of-type').bottom, cells: document.querySelectorAll('td.n1').length,
        line: box('path.fresh').height,
        overflow: document.documentElement.scrollWidth > innerWidth,
        text: document.body.innerText});
    </script>"""
    Path("page.html").write_text(text.replace("</body>", probe + "</body>"))
    flags = "--headless --no-sandbox --disable-gpu --disable-background-networking --dump-dom"
    offline = ["--host-resolver-rules=MAP * ~NOTFOUND", "--user-data-dir=profile"]
    offline.append("--window-size=500,900")
    environment = {key: value for key, value in os.environ.items() if key != "TMPDIR"}
    dom = execute(
        browser, *flags.split(), *offline, Path("page.html").resolve().as_uri(), env=environment
    )
    facts = json.loads(html.unescape(re.findall('data-facts="([^"]*)"', dom)[0]))
    assert facts["title"] == "convcheck: FAIL" and facts["first"].startswith("FAIL")
    assert facts["findings"] == 2 and facts["red"] > 0 and not facts["overflow"]
    assert facts["links"] == ["ARTICLE"] * 2 and facts["fold"] < 800
    assert facts["cells"] > 0 and facts["line"] > 0
    assert facts["foreign"] == 1, "only the probe itself"
    assert "<script>document.title='owned'</script> \\xff\\xfe" in facts["text"]


def test_includes_point_only_down_the_order_of_folders() -> None:
    top = (SOURCE / "CMakeLists.txt").read_text()
    order = re.search(r"foreach\(folder ([^)]*)", top)[1].split()
    for position, folder in enumerate(order):
        for path in (SOURCE / folder).rglob("*.[ch]*"):
            included = set(re.findall(r'#include "(\w+)/', path.read_text()))
            assert not included & {*order[position + 1 :], "tests"}, path
    assert len(order) > 10
