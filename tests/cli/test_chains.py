"""A rewrite in front of a library: each fault is put down to the part that has it."""

import re
from pathlib import Path

import pytest
from conftest import BUILD, ZOO, fuzz, only_finding, run, summary, worker
from test_worker_helper import example

REVERSE = "rewrite:sed -E 's/window=[{]size=([2-9])[}]/window={size=\\1 rhs_reversal=1}/'"
SWAP_PADDING = "rewrite:sed -E 's/ pad=([0-9])_([0-9])/ pad=\\2_\\1/'"
PADDED = """ENTRY e {
  x = f32[4,2,5] parameter(0)
  w = f32[2,2,2] parameter(1)
  ROOT y = f32[4,2,5] convolution(x, w), window={size=2 pad=1_0}, dim_labels=bf0_oi0->bf0
}"""


@pytest.mark.parametrize(
    "rewrite", ["group-converter", "lowering:minimal", "group-converter+group-converter:F5"]
)
def test_a_librarys_fault_is_its_own_behind_a_rewrite(rewrite):
    library = ["--option", "faults=channel-tail-dropped", "--only", "feature-grouped f32"]
    fuzz("--backend", f"{rewrite}+{ZOO}", *library, cases=30, code=1)
    for finding in summary()["findings"]:
        assert all(variant.startswith("unchanged") for variant in finding["variants"])
        assert "groups" not in finding["class"]
        path = Path("out") / finding["file"]
        assert "reproduced" in run("replay", path, "--backend", ZOO, *library[:2], code=1)
    run("waive", "out", "--into", "own.waivers", "--reason", "Known.")
    assert "backend = zoo\n" in Path("own.waivers").read_text()
    fuzz("--backend", f"{rewrite}+{ZOO}", *library, "--waivers", "own.waivers", cases=30, out="2")


@pytest.mark.parametrize("before", ["", "rewrite:cat+"])
def test_a_librarys_waiver_hides_no_fault_of_a_rewrite(before):
    Path("all.waivers").write_text("[waiver]\nbackend = zoo\nreason = Anything.\n")
    faulty = f"{before}rewrite:{BUILD}/tests/faulty_rewrite f3-order-reversed+{ZOO}"
    text = fuzz("--backend", faulty, "--waivers", "all.waivers", code=1)
    assert "passes   with feature_group_count=1" in text and "WAIVED" not in text


def test_a_wrong_rewrite_that_meets_a_librarys_fault_is_still_found():
    Path("all.waivers").write_text("[waiver]\nbackend = zoo\nreason = Anything.\n")
    flags = ["--backend", f"{REVERSE}+{ZOO}", "--option", "faults=abort-on-reversal"]
    fuzz(*flags, "--waivers", "all.waivers", cases=200, code=1)
    (finding,) = [f for f in summary()["findings"] if not f["waived"]]
    assert finding["outcome"] == "wrong result"
    assert list(finding["variants"]) == ["default/no-library"]
    assert "reproduced" in run("replay", Path("out") / finding["file"], *flags, code=1)


def test_reducing_a_wrong_rewrite_does_not_end_at_the_librarys_fault():
    Path("padded.hlo").write_text(PADDED)
    flags = ["--backend", f"{SWAP_PADDING}+{ZOO}", "--option", "faults=wrong-with-one-batch"]
    run("reduce", "padded.hlo", *flags, "--output", "small.hlo", code=1)
    run("replay", "small.hlo", "--backend", SWAP_PADDING, code=1)


def test_a_report_does_not_blame_the_library_for_a_wrong_rewrite():
    Path("padded.hlo").write_text(PADDED)
    run("reduce", "padded.hlo", "--backend", f"{SWAP_PADDING}+{ZOO}", "--output", "1.hlo", code=1)
    text = Path("1.hlo").read_text()
    text = re.sub(r"(?m)^// backend: .*(\n// \|.*)*", "// backend: rewrite:mine+onednn", text)
    Path("small.hlo").write_text(text.replace("+zoo", "+onednn"))
    title = run("export", "small.hlo", "--format", "markdown").splitlines()[0]
    assert "rewrite+onednn" in title and "oneDNN" not in title


def test_a_librarys_gradient_call_is_waived_beside_another_convolution():
    flags = ["--option", "faults=stride-ignored", "--waivers", "own.waivers"]
    Path("own.waivers").write_text(
        "[waiver]\nbackend = zoo\nwhen = only result_side>=2 stride\nreason = Known.\n"
    )
    fuzz("--backend", f"lowering+{ZOO}", *flags, cases=400)
    assert summary()["findings"]


def test_a_convolutions_waived_error_does_not_stand_for_another_of_the_whole_module():
    second = "v = f32[2,2,1] parameter(2)\n  ROOT z = f32[4,2,5] convolution(y, v), "
    second += "window={size=1}, dim_labels=bf0_oi0->bf0\n}"
    Path("two.hlo").write_text(PADDED.replace("ROOT ", "").removesuffix("}") + second)
    Path("pad.waivers").write_text(
        "[waiver]\nbackend = py\nmessage = cannot pad\nreason = Known.\n"
    )
    flags = ["--backend", f"rewrite:cat+{worker('two-errors')[1]}", "--waivers", "pad.waivers"]
    assert "cannot fuse" in run("replay", "two.hlo", *flags, code=1)


def test_a_librarys_waiver_has_its_share_behind_a_rewrite():
    Path("all.waivers").write_text("[waiver]\nbackend = zoo\nreason = Anything.\n")
    text = fuzz("--backend", f"rewrite:cat+{ZOO}", "--waivers", "all.waivers", cases=10)
    assert re.search(r"covers (90|100)% of the cases: all.waivers", text)


@pytest.mark.parametrize("command", ["check", "replay", "reduce"])
def test_each_command_waives_only_the_part_at_fault(command):
    Path("padded.hlo").write_text(PADDED)
    library = ["--backend", f"rewrite:cat+{ZOO}", "--option", "faults=padding-replicates-edges"]
    rewrite = ["--backend", f"{SWAP_PADDING}+{ZOO}"]
    output = ["--output", "small.hlo"] if command == "reduce" else []
    for faulty, other, named in [
        (library, rewrite, "backend = zoo"),
        (rewrite, library, "variant = default/no-library"),
    ]:
        text = run(command, "padded.hlo", *faulty, *output, code=1)
        assert named in text and "\n  first " in text
        Path("known").write_text(re.search(r" *\[waiver\]\n(.+\n)+", text)[0])
        run("replay", "padded.hlo", *other, "--waivers", "known", code=1)


def test_a_rewrites_waiver_hides_no_crash_of_the_library():
    Path("padded.hlo").write_text(PADDED.replace(" pad=1_0", "").replace("5] conv", "4] conv"))
    Path("known").write_text("[waiver]\nvariant = */no-library\nreason = Known.\n")
    flags = ["padded.hlo", "--backend", f"{REVERSE}+{ZOO}", "--waivers", "known"]
    run("replay", *flags)
    assert "SIGABRT" in run("replay", *flags, "--option", "faults=abort-on-reversal", code=1)


def test_a_rewrite_that_exits_is_no_fault_of_the_library():
    fuzz("--backend", f"rewrite:false+{ZOO}", cases=3, code=1)
    assert list(only_finding()[0]["variants"]) == ["default/no-library"]


BOTH = ["--backend", f"{REVERSE}+{ZOO}", "--option", "faults=abort-on-reversal"]
FEW = ["--only", "f32 1d !reversal forward", "--jobs", 1]


def waiver(name, *lines):
    Path(name).write_text("\n".join(["[waiver]", *lines, "reason = Known.\n"]))
    return ["--waivers", name]


def test_a_waiver_on_the_rewrites_reduced_case_hides_no_crash_of_the_library():
    known = waiver("known", "variant = */no-library", "outcome = wrong result", "case = rank=1")
    fuzz(*BOTH, *FEW, *known, cases=4, code=1)
    assert {f["outcome"] for f in summary()["findings"] if not f["waived"]} == {"crash"}
    Path("plain.hlo").write_text(PADDED.replace(" pad=1_0", "").replace("5] conv", "4] conv"))
    assert "SIGABRT" in run("check", "plain.hlo", *BOTH, *known, code=1)


@pytest.mark.parametrize("waived", [False, True])
def test_a_run_keeps_both_parts_findings_for_later_waivers(waived):
    library = waiver("library", "backend = zoo")
    rewrite = waiver("rewrite", "variant = */no-library")
    fuzz(*BOTH, *FEW, *(library + rewrite if waived else []), cases=4, code=0 if waived else 1)
    run("report", "out", *library, "--out", "1", code=1)
    run("report", "out", *rewrite, "--out", "2", code=1)
    run("report", "out", *library, *rewrite, "--out", "3")


def test_each_convolution_that_a_rewrite_makes_needs_its_waiver():
    Path("whole.hlo").write_text(PADDED.replace("[4,", "[7,"))
    Path("split.hlo").write_text("""ENTRY e {
  x = f32[7,2,5] parameter(0)
  w = f32[2,2,2] parameter(1)
  a = f32[3,2,5] slice(x), slice={[0:3], [0:2], [0:5]}
  b = f32[4,2,5] slice(x), slice={[3:7], [0:2], [0:5]}
  c = f32[3,2,5] convolution(a, w), window={size=2 pad=1_0}, dim_labels=bf0_oi0->bf0
  d = f32[4,2,5] convolution(b, w), window={size=2 pad=1_0}, dim_labels=bf0_oi0->bf0
  ROOT y = f32[7,2,5] concatenate(c, d), dimensions={0}
}""")
    chain = f"rewrite:sh -c 'cat >/dev/null; cat split.hlo'+{ZOO}"
    flags = ["whole.hlo", "--backend", chain, *waiver("known", "backend = zoo", "when = batch=3")]
    assert "WAIVED" in run("replay", *flags, "--option", "faults=batch-3")
    assert "f32[4,2,5]" in run("replay", *flags, "--option", "faults=batch-3,batch-4", code=1)


@pytest.mark.parametrize("fault", ["flaky", "wrong-in-first-run"])
def test_a_librarys_fault_that_comes_and_goes_is_still_its_own(fault):
    known = waiver("known", "backend = zoo")
    fuzz("--backend", f"rewrite:cat+{ZOO}", "--option", f"faults={fault}", *known, "--jobs", 1)
    assert summary()["findings"]


def test_a_waiver_for_both_parts_together_hides_no_fault_of_one():
    Path("padded.hlo").write_text(PADDED)
    known = waiver("known", "backend = rewrite+zoo", "variant = default")
    run("replay", "padded.hlo", "--backend", f"{SWAP_PADDING}+{ZOO}", *known, code=1)


def test_replay_says_that_a_part_did_not_run():
    Path("padded.hlo").write_text(PADDED)
    run("reduce", "padded.hlo", "--backend", f"{SWAP_PADDING}+{ZOO}", "--output", "1.hlo", code=1)
    chain = ["--backend", f"rewrite:cat+{ZOO}"]
    assert "passes on rewrite+zoo, without the library\n" in run("replay", "1.hlo", *chain)
    assert "passes on rewrite+zoo\n" in run("replay", "padded.hlo", *chain)


def test_a_librarys_waiver_holds_behind_a_rewrite_on_a_large_layer():
    Path("model.txt").write_text('g2mb1ic4oc4ih1iw270000kh1kw3sw64ph0pw1n"large"\n')
    flags = ["--backend", f"group-converter+{ZOO}", "--option", "faults=padding-replicates-edges"]
    known = waiver("known", "backend = zoo", "when = padding")
    assert "WAIVED" in run("check", "model.txt", *flags, *known)


def test_two_parts_that_fail_on_one_case_are_two_findings():
    Path("padded.hlo").write_text(PADDED)
    chain = ["padded.hlo", "--backend", f"{SWAP_PADDING}+{ZOO}"]
    run("replay", *chain, "--out", "rewrite", code=1)
    library = ["--backend", f"rewrite:cat+{ZOO}", "--option", "faults=padding-replicates-edges"]
    run("replay", "padded.hlo", *library, "--out", "library", code=1)
    assert only_finding("rewrite")[0]["name"] != only_finding("library")[0]["name"]


def large_split(library):
    """Writes whole.hlo, of over 4 MiB. Gives a chain that splits it, and pads one part itself."""
    start = "ENTRY e {\n  x = f32[7,1,160000,1] parameter(0)\n  w = f32[1,1,3,1] parameter(1)\n"
    window = "window={size=1x3 stride=1x1000%s}, dim_labels=b01f_o01i->b01f"
    padded, plain = window % " pad=0_0x1_1", window % ""
    Path("whole.hlo").write_text(f"{start}ROOT y = f32[7,1,160,1] convolution(x, w), {padded}\n}}")
    Path("split.hlo").write_text(f"""{start}  zero = f32[] constant(0)
  p = f32[7,1,160002,1] pad(x, zero), padding=0_0x0_0x1_1x0_0
  a = f32[3,1,160000,1] slice(x), slice={{[0:3], [0:1], [0:160000], [0:1]}}
  b = f32[4,1,160002,1] slice(p), slice={{[3:7], [0:1], [0:160002], [0:1]}}
  c = f32[3,1,160,1] convolution(a, w), {padded}
  d = f32[4,1,160,1] convolution(b, w), {plain}
  ROOT y = f32[7,1,160,1] concatenate(c, d), dimensions={{0}}
}}""")
    data = "".join(f"// input {n}: integers seed={n} limit=3 thinning=1\n" for n in (0, 1))
    Path("whole.hlo").write_text(
        f"// convcheck reproducer 1\n{data}{Path('whole.hlo').read_text()}"
    )
    return f"rewrite:sh -c 'cat >/dev/null; cat split.hlo'+{library}"


def test_a_large_convolution_is_tried_on_the_values_that_the_rewrite_gives_it():
    known = waiver("known", "backend = numpy-example", "when = batch=3")
    for wrong, verdict in [("False", "PASS"), ("(conv.x == 0).any()", "FAIL")]:
        library = example(("return y.astype", f"return (y + (len(y) == 3 or {wrong})).astype"))[1]
        chain = large_split(library)
        text = run("replay", "whole.hlo", "--backend", chain, *known, code=int(verdict == "FAIL"))
        assert "WAIVED" in text and ("f32[4,1,160,1] conv" in text) == (verdict == "FAIL")


def test_a_large_convolution_keeps_the_message_that_those_values_give():
    error = '    raise ValueError(f"status {700 if (conv.x == 0).any() else 7}")\n    x = np.pad'
    chain = large_split(example(("    x = np.pad", error))[1])
    known = waiver("known", "backend = numpy-example", "message = *status 7")
    assert "status 700" in run("replay", "whole.hlo", "--backend", chain, *known, code=1)


def two_convolutions(width, last):
    """Writes two.hlo: a padded convolution `a` of x and w, then the lines `last`."""
    data = "".join(f"// input {n}: integers seed={n} limit=3 thinning=1\n" for n in range(3))
    labels = "dim_labels=b01f_o01i->b01f"
    Path("two.hlo").write_text(f"""// convcheck reproducer 1\n{data}ENTRY e {{
  x = f32[2,1,{width},1] parameter(0)
  w = f32[1,1,3,1] parameter(1)
  v = f32[1,1,1,1] parameter(2)
  a = f32[2,1,60,1] convolution(x, w), window={{size=1x3 stride=1x{width // 60} pad=0_0x1_1}},
    {labels}
  {last.replace("LABELS", labels)}
}}""")


SECOND = "ROOT b = f32[2,1,60,1] convolution(a, v), window={size=1x1}, LABELS"
ADDED = """b = f32[2,1,60,1] convolution(x, v), window={size=1x1 stride=1x%d}, LABELS
  ROOT y = f32[2,1,60,1] add(b, a)"""
FIRST_IS_WRONG = ("return y.astype", "return (y + (conv.w.size == 3)).astype")


def replay_two(*edits, known="when = padding", code=0):
    chain = f"rewrite:cat+{example(*edits)[1]}"
    flags = waiver("known", "backend = numpy-example", known)
    return run("replay", "two.hlo", "--backend", chain, *flags, code=code)


@pytest.mark.parametrize("width", [120, 600000])
def test_a_convolution_is_judged_apart_from_the_one_before_it(width):
    two_convolutions(width, SECOND)
    assert "WAIVED" in replay_two(FIRST_IS_WRONG)
    # Only the first one's result has values that large.
    clips = ("np.pad(conv.x.astype(float)", "np.pad(conv.x.clip(-7, 7).astype(float)")
    assert "window={size=1x1}" in replay_two(FIRST_IS_WRONG, clips, code=1)


def test_a_large_convolution_does_not_inherit_an_error_whose_words_vary():
    two_convolutions(600000, SECOND)
    error = '    if conv.w.size == 3: raise ValueError(f"at {np.random.rand()}")\n    x = np.pad'
    assert "WAIVED" in replay_two(("    x = np.pad", error), code=77)


@pytest.mark.parametrize("width", [120, 600000])
def test_a_convolution_does_not_inherit_the_fault_of_its_addend(width):
    two_convolutions(width, ADDED % (width // 60))
    assert "WAIVED" in replay_two(FIRST_IS_WRONG)
    replay_two(("return y.astype", "return (y + 1).astype"), code=1)


@pytest.mark.parametrize("width", [120, 600000])
def test_the_unfused_one_of_two_added_convolutions_is_tried_unfused(width):
    two_convolutions(width, ADDED % (width // 60))
    side = [
        ('"channel-scale"]', '"channel-scale", "side-input"]'),
        (
            "    if conv.activation",
            '    y = y + conv.operands.get("side", 0)\n    if conv.activation',
        ),
    ]
    assert "WAIVED" in replay_two(*side, FIRST_IS_WRONG)
    both = (
        "return y.astype",
        "return (y + (conv.w.size == 3 or conv.direction == 'forward')).astype",
    )
    assert "window={size=1x1" in replay_two(*side, both, code=1)


def test_a_part_of_a_large_input_is_not_waived_for_a_nan_in_another():
    chain = large_split(example(("return y.astype", "return (y + (len(y) == 4)).astype"))[1])
    Path("whole.hlo").write_text(Path("whole.hlo").read_text().replace("0: integers", "0: one-nan"))
    known = waiver("known", "backend = numpy-example", "when = nan")
    run("replay", "whole.hlo", "--backend", chain, *known, code=1)
