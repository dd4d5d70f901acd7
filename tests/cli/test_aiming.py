"""Campaigns follow a backend's capabilities and --only, and stay exact when they are steered."""

import sys
from pathlib import Path

import pytest
from conftest import SOURCE, fuzz, run, summary, zoo


@pytest.mark.parametrize("takes", ["f32", "int8"])
def test_a_backend_with_one_type_checks_nearly_every_case(takes):
    fuzz(*zoo(), "--option", f"takes={takes}", cases=500)
    assert summary()["backends"][0]["cases"]["pass"] >= 450


def test_the_quick_suite_has_200_cases_for_an_int8_backend():
    run("conform", *zoo(), "--option", "takes=int8", "--only", "s8", "--out", "out")
    assert summary()["backends"][0]["cases"]["pass"] >= 200
    covered = set(summary()["backends"][0]["conformance"]["covers"])
    assert covered >= {"plain", "grouped", "depthwise", "window", "fused"}


def test_only_takes_the_terms_of_case_and_of_when():
    run("generate", "--only", "s8 groups>1 stride=3", "--seed", 1, "--cases", 30, "--out", "some")
    texts = [path.read_text() for path in Path("some").glob("*.hlo")]
    assert len(set(texts)) == 30
    assert all("input = s8[" in text and "_group_count=" in text for text in texts)
    names = run("conform", "--list", "--only", "hard-swish bf16").split()
    assert names and all("hard-swish" in name and "bf16" in name for name in names)
    assert "a part of suite" in run("conform", *zoo(), "--only", "clip", "--out", "part")


def test_a_size_and_its_range_choose_the_same_gradients():
    texts = []
    for out, term in enumerate(["batch=2", "batch=2..2"]):
        terms = f"direction=backward-filter {term}"
        run("generate", "--only", terms, "--seed", 1, "--cases", 5, "--out", out)
        texts.append(sorted(path.read_text() for path in Path(str(out)).glob("*.hlo")))
    assert len(texts[0]) == 5 and texts[0] == texts[1]


def test_only_takes_a_size_of_zero():
    run("generate", "--only", "batch=0", "--seed", 1, "--cases", 3, "--out", "none")
    texts = [path.read_text() for path in Path("none").glob("*.hlo")]
    assert len(texts) == 3 and all("[0," in t or ",0," in t or ",0]" in t for t in texts)


@pytest.mark.parametrize(
    ("terms", "message"),
    [("s7", "is not a feature"), ("strid=2", "is not an attribute"), ("s8 f32", "none of")],
)
@pytest.mark.parametrize("command", ["fuzz", "conform"])
def test_a_filter_that_chooses_nothing_is_an_error(command, terms, message):
    assert message in run(command, "--backend", "naive", "--only", terms, "--out", "out", code=2)
    assert not Path("out").exists()


@pytest.mark.parametrize(
    "term", ["gelu", "activation=gelu|silu", "direction=backward-input", "view=cropped-view"]
)
def test_a_feature_that_the_backend_never_handled_is_not_checked(term):
    plain = ["--backend", f"exec:{sys.executable} {SOURCE}/tests/cli/plain_worker.py"]
    assert f"never passed '{term}' by itself" in fuzz(*plain, "--only", term, cases=4, code=77)
    assert f"under --only '{term}'" in fuzz(*zoo(), "--only", term, cases=20, out="able")
    assert f"under --only '{term}'" in run("report", "able", "--out", "merged")
    assert summary("merged")["filters"] == [term]


def test_a_forward_call_counts_whatever_form_its_hlo_has():
    assert "PASS" in fuzz(*zoo(), "--only", "lhs_dilation !stride direction=forward", cases=20)


def test_a_run_with_another_filter_is_neither_resumed_nor_merged():
    fuzz("--backend", "naive", "--only", "f16", "--shard", "1/2", out="a")
    fuzz("--backend", "naive", "--only", "f32", "--shard", "2/2", out="b")
    assert "another --only" in run("fuzz", "--resume", "--out", "a", "--only", "f32", code=2)
    assert "is missing" in run("report", "a", "b", "--out", "both", code=2)


def test_shards_and_a_resumed_run_have_the_steered_cases_of_a_whole_run():
    styles = [*zoo(), "--option", "variants=styles", "--max-elements", 16]
    fuzz(*styles, cases=2700, out="whole")
    for shard in (1, 2):
        fuzz(*styles, "--shard", f"{shard}/2", cases=2100, out=f"shard{shard}")
        fuzz(*styles, "--resume", cases=2700, out=f"shard{shard}")
    run("report", "shard1", "shard2", "--out", "merged")
    assert summary("merged")["case_digest"] == summary("whole")["case_digest"]
