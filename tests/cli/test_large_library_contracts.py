"""Arithmetic that a library's documents allow is no finding."""

import pytest
from conftest import run, summary
from library_support import need, reproducer


def variants_on_a_scaled_layer(library, x, w, scale, padding=0):
    """The outcomes of a 1-D layer with one input feature, and an output feature for each scale."""
    need(library)
    size, outputs = len(x.split()), len(scale.split())
    y = f"f32[1,{outputs},{1 + padding}]"
    body = f"""
      x = f32[1,1,{size}] parameter(0)
      w = f32[{outputs},1,{size}] parameter(1)
      scale = f32[{outputs}] parameter(2)
      conv = {y} convolution(x, w), window={{size={size} pad={padding}_0}},
        dim_labels=bf0_oi0->bf0
      factors = {y} broadcast(scale), dimensions={{1}}
      ROOT y = {y} multiply(conv, factors)"""
    reproducer(body, f"values {x}", f"values {w}", f"values {scale}")
    run("replay", "case.hlo", "--backend", library, "--out", "out")
    return summary()["backends"][0]["variants"]


@pytest.mark.parametrize(
    ("x", "w", "scale", "folds"),
    [
        ("1 3", "1 -3", "2", True),
        ("0.125 0", "3e38 1", "2", False),
        ("1 3", "1 -3", "-inf", False),
        ("1e30 0", "1e-30 0", "1e-20", False),
    ],
)
def test_onnx_runtime_may_fold_a_scale_into_the_weights(x, w, scale, folds):
    variants = variants_on_a_scaled_layer("onnxruntime", x, w, scale)
    assert variants["cpu/none/constant"].get("pass") and variants["cpu/all/variable"].get("pass")
    assert bool(variants["cpu/all/constant"].get("pass")) == folds


@pytest.mark.parametrize(("factor", "folds"), [("2", True), ("nan", False)])
def test_openvino_may_fold_a_scale_into_the_weights(factor, folds):
    variants = variants_on_a_scaled_layer("openvino", "2", "-2 3", f"{factor} 3", padding=1)
    assert variants["variable/static"].get("pass")
    assert bool(variants["constant/static"].get("pass")) == folds


def test_openvinos_relu_may_lose_the_nan_of_a_quantized_layers_bias():
    need("openvino")
    body = """
      x = s8[1,1,1] parameter(0)
      w = s8[4,1,1] parameter(1)
      bias = f32[4] parameter(2)
      sums = s32[1,4,1] convolution(x, w), window={size=1}, dim_labels=bf0_oi0->bf0
      wide = f32[1,4,1] convert(sums)
      biases = f32[1,4,1] broadcast(bias), dimensions={1}
      biased = f32[1,4,1] add(wide, biases)
      zero = f32[] constant(0)
      zeros = f32[1,4,1] broadcast(zero), dimensions={}
      ROOT y = f32[1,4,1] maximum(biased, zeros)"""
    reproducer(body, "values 2", "values 2 4 6 8", "values nan 1 2 3")
    run("replay", "case.hlo", "--backend", "openvino")


@pytest.mark.parametrize(
    ("scale", "bias"),
    [
        ("0.067875 0.067875", "0 0"),
        ("0.067875 0.067875", "0 1"),
        ("0.067875 0.07", "0 0"),
        ("0.21875 0.21875", "0 0"),
    ],
)
def test_openvino_may_move_a_scale_past_a_relu6(scale, bias):
    need("openvino")
    body = """
      x = s8[1,1,1] parameter(0)
      w = s8[2,1,1] parameter(1)
      scale = f32[2] parameter(2)
      bias = f32[2] parameter(3)
      sums = s32[1,2,1] convolution(x, w), window={size=1}, dim_labels=bf0_oi0->bf0
      wide = f32[1,2,1] convert(sums)
      scales = f32[1,2,1] broadcast(scale), dimensions={1}
      scaled = f32[1,2,1] multiply(wide, scales)
      biases = f32[1,2,1] broadcast(bias), dimensions={1}
      biased = f32[1,2,1] add(scaled, biases)
      zero = f32[] constant(0)
      zeros = f32[1,2,1] broadcast(zero), dimensions={}
      six = f32[] constant(6)
      sixes = f32[1,2,1] broadcast(six), dimensions={}
      ROOT y = f32[1,2,1] clamp(zeros, biased, sixes)"""
    reproducer(body, "values 10", "values 10 2", f"values {scale}", f"values {bias}")
    assert "divides by scales" in run("replay", "case.hlo", "--backend", "openvino")


def test_openvino_is_not_asked_for_the_last_bit_where_it_moves_an_int8_layers_scale():
    need("openvino")
    body = """
      x = s8[1,1,1] parameter(0)
      w = s8[1,1,1] parameter(1)
      factor = f32[1] parameter(2)
      sums = s32[1,1,1] convolution(x, w), window={size=1}, dim_labels=bf0_oi0->bf0
      wide = f32[1,1,1] convert(sums)
      zero = f32[] constant(0)
      zeros = f32[1,1,1] broadcast(zero), dimensions={}
      relu = f32[1,1,1] maximum(wide, zeros)
      factors = f32[1,1,1] broadcast(factor), dimensions={1}
      ROOT y = f32[1,1,1] multiply(relu, factors)"""
    reproducer(body, "values 4", "values 4", "values -7")
    run("replay", "case.hlo", "--backend", "openvino")


@pytest.mark.parametrize(
    ("x", "w", "outcome"), [("63 8", "110 114", "inconclusive"), ("6 -8", "3 5", "pass")]
)
def test_openvino_makes_a_signed_input_unsigned_and_keeps_its_weights(monkeypatch, x, w, outcome):
    need("openvino")
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", "AVX2")
    body = """
      x = s8[1,2,1] parameter(0)
      w = s8[1,2,1] parameter(1)
      bias = f32[1] parameter(2)
      sums = s32[1,1,1] convolution(x, w), window={size=1}, dim_labels=bf0_oi0->bf0
      wide = f32[1,1,1] convert(sums)
      biases = f32[1,1,1] broadcast(bias), dimensions={1}
      ROOT y = f32[1,1,1] add(wide, biases)"""
    reproducer(body, f"values {x}", f"values {w}", "values 1")
    code = 0 if outcome == "pass" else 77
    output = run("replay", "case.hlo", "--backend", "openvino", code=code)
    assert f"cases    1 {outcome}" in output


@pytest.mark.parametrize(("w", "code"), [("-9 -6", 77), ("-8 -6", 0)])
def test_openvino_may_halve_the_weights_of_a_signed_grouped_3d_layer(monkeypatch, w, code):
    need("openvino")
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", "AVX2")
    body = """
      x = s8[1,2,1,1,1] parameter(0)
      w = s8[2,1,1,1,1] parameter(1)
      bias = f32[2] parameter(2)
      sums = s32[1,2,1,1,1] convolution(x, w), window={size=1x1x1},
        dim_labels=bf012_oi012->bf012, feature_group_count=2
      wide = f32[1,2,1,1,1] convert(sums)
      biases = f32[1,2,1,1,1] broadcast(bias), dimensions={1}
      ROOT y = f32[1,2,1,1,1] add(wide, biases)"""
    reproducer(body, "values 6 7", f"values {w}", "values 5 -6")
    assert "even kernels only" in run("replay", "case.hlo", "--backend", "openvino", code=code)


@pytest.mark.parametrize(
    ("x", "w", "code"), [("116 107 110 112", "114 120 124 118", 77), ("6 -8 2 1", "3 5 -1 7", 0)]
)
def test_openvino_keeps_the_weights_of_a_signed_transposed_layer(monkeypatch, x, w, code):
    need("openvino")
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", "AVX2")
    body = """
      x = s8[1,2,2] parameter(0)
      w = s8[1,2,2] parameter(1)
      sums = s32[1,1,4] convolution(x, w), window={size=2 pad=1_1 lhs_dilate=2},
        dim_labels=bf0_oi0->bf0
      wide = f32[1,1,4] convert(sums)
      rounded = f32[1,1,4] round-nearest-even(wide)
      least = f32[] constant(-128)
      low = f32[1,1,4] broadcast(least), dimensions={}
      most = f32[] constant(127)
      high = f32[1,1,4] broadcast(most), dimensions={}
      clamped = f32[1,1,4] clamp(low, rounded, high)
      ROOT y = s8[1,1,4] convert(clamped)"""
    reproducer(body, f"values {x}", f"values {w}")
    assert "pairs" in run("replay", "case.hlo", "--backend", "openvino", code=code)
