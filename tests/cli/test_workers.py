"""Workers that declare capabilities, variants and contracts, or take their tensors inline."""

import json
import sys
from pathlib import Path

import pytest
from conftest import SOURCE, fuzz, only_finding, run, summary

QUANTIZED = ["--case", "fused/scale_bias_quantized.s8.*", "--reduce-time", 0, "--max-findings", 1]
ROUNDINGS = {
    "nearest-away": "np.copysign(np.floor(abs(y) + 0.5), y)",
    "nearest-up": "np.floor(y + 0.5)",
    "toward-zero": "np.trunc(y)",
    "down": "np.floor(y)",
    "either-neighbour": "np.ceil(y)",
}


def example(*edits: tuple[str, str]) -> list[str]:
    """The plain worker, with each (old, new) replaced."""
    source = (SOURCE / "tests" / "cli" / "plain_worker.py").read_text()
    for old, new in edits:
        assert old in source
        source = source.replace(old, new)
    Path("worker.py").write_text(source)
    return ["--backend", f"exec:{sys.executable} worker.py"]


def test_a_worker_passes_with_no_file_in_common() -> None:
    fuzz(
        *example(
            (
                "    conv = request[",
                '    assert not {"inputs", "output", "hlo"} & set(request)\n    conv = request[',
            )
        ),
        cases=400,
    )
    (backend,) = summary()["backends"]
    assert backend["declares"] and backend["cases"]["pass"] > 100
    assert "dilated the kernel" in backend["on_its_behalf"]


def test_a_described_problem_may_also_come_in_files_and_channels_first() -> None:
    backend = example(
        ('"inline"', '"files"'),
        ('["channels-last"]', '["channels-first"]'),
        ('request["input_data"]', 'request["inputs"]'),
        (
            "np.load(io.BytesIO(base64.b64decode(data)))",
            "(lambda a: np.moveaxis(a, 1, -1) if a.ndim > 1 else a)(np.load(data))",
        ),
        ('conv["result"]["shape"]', "*windows.shape[:3], -1"),
        (
            "np.save(file, compute(conv, tensors))",
            'np.save(request["output"], np.moveaxis(compute(conv, tensors), -1, 1))',
        ),
    )
    fuzz(*backend, cases=200)
    assert summary()["backends"][0]["cases"]["pass"] > 50


def test_the_scale_of_each_channel_reaches_the_backend() -> None:
    backend = example(
        (
            'tensors.get("channel_scale", conv["scale"])',
            'np.ravel(tensors.get("channel_scale", conv["scale"]))[0]',
        )
    )
    run("conform", *backend, "--case", "fused/*scale_bias.f32*", "--out", "out", code=1)
    assert "scale = f32[2] parameter" in only_finding()[1].read_text()


@pytest.mark.parametrize("rounding", ROUNDINGS)
def test_another_rounding_is_wrong_unless_declared(rounding: str) -> None:
    rounds = ("np.rint(y)", ROUNDINGS[rounding])
    run("conform", *example(rounds, ("nearest-even", rounding)), *QUANTIZED)
    other = "down" if rounding == "nearest-away" else "nearest-away"
    run("conform", *example(rounds, ("nearest-even", other)), *QUANTIZED, code=1)


def test_each_variant_is_held_to_its_own_contract() -> None:
    variants = [
        {"name": "exact"},
        {"name": "honest", "contract": {"operand_type": "f16"}},
        {"name": "silent"},
    ]
    backend = example(
        ('"contract":', f'"variants": {json.dumps(variants)}, "contract":'),
        (
            "    file = io",
            '    if request["variant"] != "exact" and tensors["x"].dtype == "f4":\n'
            '        tensors["x"] = tensors["x"].astype("f2")\n    file = io',
        ),
    )
    run("conform", *backend, "--case", "numerics/all-bits-x.f32.*", "--out", "out", code=1)
    assert list(only_finding()[0]["variants"]) == ["silent"]


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (('"relu"]', '"mish"]'), '"activations" has "mish", which is not one of relu, relu6'),
        (('"x": "f32"', '"x": "float"'), '"x" has "float", which is not one of pred'),
        (('["channels-last"]', '"channels-last"'), '"layouts" must be a list'),
        (('"max_spatial_rank": 2', '"max_spatial_rank": 1'), "2 to 1, are no range"),
        (('"max_spatial_rank": 2', '"max_spatial_rank": "2"'), "must be a whole number"),
        (('"types"', '"dtypes"'), 'needs a list of "types"'),
        (('"inline"', '"socket"'), "not one of files, inline"),
        (('"contract":', '"variants": ["fast"], "contract":'), 'needs a "name" of its own'),
        (('"rounding": "nearest-even"', '"operand_type": "s8"'), "operand_type cannot be"),
    ],
)
def test_a_bad_declaration_is_named(edit: tuple[str, str], message: str) -> None:
    assert message in fuzz(*example(edit), code=77)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (('"output_data"', '"output"'), "has no output_data"),
        ((".decode()}", '.decode() + "?"}'), "is not base64"),
        (("file.getvalue()", "file.getvalue()[:-1]"), "output_data: "),
        (("y.astype(np.float32)", "y"), "it holds f64["),
        (("y.astype(np.float32)", "y.astype(np.float32)[0]"), "and the module needs f32["),
    ],
)
def test_a_bad_inline_result_is_named(edit: tuple[str, str], message: str) -> None:
    assert message in run(
        "conform", *example(edit), "--case", "*/pytorch-19912", "--reduce-time", 0, code=1
    )


def test_a_worker_that_stops_after_one_request_is_told_so() -> None:
    backend = example(("**reply}), flush=True)", "**reply}), flush=True)\n        break"))
    flags = ["--case", "numerics/uniform_runs2.f32.*", "--reduce-time", 0]
    assert "must run until its input ends" in run("conform", *backend, *flags, code=1)
