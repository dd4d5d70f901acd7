"""convcheck.assert_conv on the arrays of NumPy and JAX. test_large_libraries.py has PyTorch's."""

import concurrent.futures
import itertools
import multiprocessing
import os
import subprocess
import sys

import numpy as np
import pytest
from conftest import BUILD, execute, require

sys.path.insert(0, str(BUILD / "python"))
from convcheck import assert_conv, judge  # noqa: E402


def convolve(x, w, stride=(1, 1), padding=((0, 0), (0, 0)), dilation=(1, 1), groups=1):
    """The definition, in f64."""
    x = np.pad(x.astype(float), [(0, 0), (0, 0), *padding])
    sizes = [
        (x.shape[2 + d] - dilation[d] * (w.shape[2 + d] - 1) - 1) // stride[d] + 1 for d in (0, 1)
    ]
    y = np.zeros((len(x), len(w), *sizes))
    for k, c, r, s in itertools.product(*map(range, w.shape)):
        plane = x[:, k // (len(w) // groups) * w.shape[1] + c, r * dilation[0] :, s * dilation[1] :]
        y[:, k] += w[k, c, r, s] * plane[:, :: stride[0], :: stride[1]][:, : sizes[0], : sizes[1]]
    return y


def adjoint(linear, like, dy):
    """The gradient of a linear function, one element at a time."""
    basis = np.eye(like.size).reshape(-1, *like.shape)
    return np.reshape([np.vdot(linear(e), dy) for e in basis], like.shape).astype("f4")


def normal(*shapes):
    random = np.random.default_rng(1)
    return [random.standard_normal(shape).astype("f4") for shape in shapes]


def judges(y, *arguments, **keywords):
    """It passes y, and names the one element that is made wrong."""
    assert_conv(y, *arguments, **keywords)
    wrong = y.copy()
    wrong.flat[-1] += 1
    at = ",".join(str(size - 1) for size in y.shape)
    with pytest.raises(AssertionError, match=rf"(?s)1 of {y.size} elements.*\[.*{at}\] got.*A BUG"):
        assert_conv(wrong, *arguments, **keywords)


WINDOW = {"stride": (2, 1), "padding": ((1, 2), (0, 1)), "dilation": (1, 2), "groups": 2}


def test_forward_transposed_and_both_gradients_of_each():
    x, w, dy = normal((2, 4, 5, 4), (6, 2, 3, 2), (2, 6, 3, 3))
    y = convolve(x, w, **WINDOW).astype("f4")
    dx = adjoint(lambda e: convolve(e, w, **WINDOW), x, dy)
    dw = adjoint(lambda e: convolve(x, e, **WINDOW), w, dy)
    judges(y, x, w, **WINDOW)
    judges(dx, x, w, gradient="input", grad_output=dy, **WINDOW)
    judges(dw, x, w, gradient="weight", grad_output=dy, **WINDOW)
    transposed = {"transposed": True, "output_padding": (1, 0), **WINDOW}
    judges(dx, dy, w, **transposed)
    judges(y, dy, w, gradient="input", grad_output=x, **transposed)
    judges(dw, dy, w, gradient="weight", grad_output=x, **transposed)

    nhwc = {"dimension_numbers": ("NHWC", "HWIO", "NHWC"), **WINDOW}
    x, y, dx, dy = (array.transpose(0, 2, 3, 1) for array in (x, y, dx, dy))
    w, dw = (array.transpose(2, 3, 1, 0) for array in (w, dw))
    judges(y, x, w, **nhwc)
    judges(dx, x, w, gradient="input", grad_output=dy, **nhwc)
    judges(dw, x, w, gradient="weight", grad_output=dy, **nhwc)


@pytest.mark.parametrize(
    ("activation", "function"),
    [
        (None, lambda v: v),
        ("ReLU6", lambda v: np.clip(v, 0, 6)),
        ("leaky_relu", lambda v: np.where(v > 0, v, 0.01 * v)),
        (("leaky-relu", 0.3), lambda v: np.where(v > 0, v, 0.3 * v)),
        ("tanh", np.tanh),
    ],
)
@pytest.mark.parametrize("dtype", ["f2", "f4"])
def test_bias_and_activation(activation, function, dtype):
    x, w, bias = (array.astype(dtype) for array in normal((1, 3, 6, 6), (4, 3, 2, 2), (4,)))
    sums = (convolve(x, w, padding=((0, 1), (0, 1))) + bias[:, None, None]).astype(dtype)
    y = function(sums.astype("f4")).astype(dtype)
    judges(y, x, w, bias, padding="same", activation=activation)
    with pytest.raises(AssertionError, match="wrong result"):
        assert_conv(y, x, w, padding="same", activation=activation)
    assert_conv(y[0], x[0], w, bias, padding="same", activation=activation)


@pytest.mark.parametrize(("operands", "sums"), [("i1", "i4"), ("i8", "i8"), (">i4", ">i4")])
def test_integers_are_exact_even_with_a_large_bias(operands, sums):
    x, w = (np.rint(array * 30).astype(operands) for array in normal((1, 3, 4, 4), (2, 3, 2, 2)))
    bias = np.array([2**30 + 1, 5], sums)
    judges(convolve(x, w).astype(sums), x, w)
    judges((convolve(x, w) + bias[:, None, None]).astype(sums), x, w, bias)


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2"])
def test_integers_that_overflow_may_wrap_or_saturate(dtype):
    x, w, bias = (abs(a * 60).astype(dtype) for a in normal((1, 9, 4, 4), (2, 9, 2, 2), (2,)))
    exact = (convolve(x, w) + bias[:, None, None]).astype(int)
    assert (exact.astype(dtype) != exact).any()
    judges(exact.astype(dtype), x, w, bias)
    assert_conv(exact.clip(np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype), x, w, bias)


def test_operands_may_be_rounded_to_a_narrower_result_as_under_autocast():
    x, w = normal((2, 4, 9, 8), (6, 4, 3, 3))
    judges(convolve(x.astype("f2"), w.astype("f2")).astype("f2"), x, w)
    bf16 = [(array.view("u4") & 0xFFFF0000).view("f4") for array in (x, w)]
    with pytest.raises(AssertionError, match='COARSER ARITHMETIC.*contract="bf16-operands"'):
        assert_conv(convolve(*bf16).astype("f2"), x, w)


def test_the_gradient_of_a_plain_sum_is_not_taken_for_tf32():
    """Each addition to a sum near 2^13 rounds a term below 1 to about TF32's precision."""
    x = np.random.default_rng(0).random((4, 3, 64, 64), "f4")
    windows = np.lib.stride_tricks.sliding_window_view(x, (62, 62), axis=(2, 3))
    terms = windows.transpose(1, 2, 3, 0, 4, 5).reshape(1, 3, 3, 3, -1)
    dw = terms.cumsum(axis=-1)[..., -1].repeat(3, axis=0)
    assert_conv(dw, x, dw, gradient="weight", grad_output=np.ones((4, 3, 62, 62), "f4"))


def test_tf32_is_named_even_where_truncating_sums_err_as_much():
    x, w = normal((16, 50_000, 1), (16, 50_000, 1))
    x, w = np.maximum(x, 0), w + np.float32(0.01)
    a, b = (((t.view("u4") + 0x1000) & 0xFFFFE000).view("f4")[..., 0].astype("f8") for t in (x, w))
    y = np.zeros((16, 16))
    for k in range(0, 50_000, 8):
        y = ((y + a[:, k : k + 8] @ b[:, k : k + 8].T).view("u8") >> 29 << 29).view("f8")
    with pytest.raises(AssertionError, match='COARSER ARITHMETIC.*contract="tf32"'):
        assert_conv(y.astype("f4")[..., None], x, w)


def test_zeros_after_a_relu_do_not_hide_a_dropped_channel():
    x, w = normal((4, 512, 7, 7), (64, 512, 7, 7))
    w, bias = w / 158, np.full(64, -0.5, "f4")

    def layer(channels):
        sums = np.einsum("nchw,ochw->no", x[:, :channels].astype(float), w[:, :channels])
        return np.maximum(sums + bias, 0)[..., None, None].astype("f4")

    assert (layer(512) == 0).mean() > 0.6
    assert_conv(layer(512), x, w, bias, activation="relu")
    with pytest.raises(AssertionError, match="A BUG"):
        assert_conv(layer(511), x, w, bias, activation="relu")


def test_a_few_weak_elements_do_not_hide_a_gross_error():
    x, w = normal((1, 100_000, 1, 1), (16, 100_000, 1, 1))
    w[:12, 8:] = 0
    y = dense(x, w).astype("f4")
    assert_conv(y, x, w)
    y[0, 15] += 100
    with pytest.raises(AssertionError, match="A BUG"):
        assert_conv(y, x, w)


def dense(x, w, bias=0):
    sums = x[..., 0, 0].astype(float) @ w[..., 0, 0].T.astype(float) + bias
    return sums[..., None, None]


def cut(values, bits, rounds=True):
    """To so many bits of significand, with ties away from zero."""
    dropped = 24 - bits
    raised = values.astype("f4").view("u4") + (rounds << dropped - 1)
    return (raised >> dropped << dropped).view("f4")


def test_a_large_bias_or_filter_does_not_make_loose_bounds_look_tight():
    x, w = normal((8, 2304, 1, 1), (16, 2304, 1, 1))
    with pytest.raises(AssertionError, match="INCONCLUSIVE"):
        assert_conv(np.full((8, 16, 1, 1), 1e7, "f4"), x, w, np.full(16, 1e7, "f4"))
    w[0] *= 100
    y = dense(x, w).astype("f2")
    y[:, 1:] = dense(x[:, 4:], w[1:, 4:])
    with pytest.raises(AssertionError):
        assert_conv(y, x, w)


def test_subnormal_weights_may_be_flushed_but_do_not_excuse_a_lost_channel():
    x, w, bias = normal((8, 2304, 1, 1), (16, 2304, 1, 1), 16)
    w[3] *= 0.01
    x, w, bias = x.astype("f2"), (w / 34).astype("f2"), (3 * bias).astype("f2")
    bias[3] = 0
    for weights in (w, np.where(abs(w) < 2**-14, 0, w)):
        y = dense(np.where(abs(x) < 2**-14, 0, x), weights, bias).astype("f2")
        assert_conv(y, np.where(abs(x) < 2**-14, 0, x), w, bias)
    y[:, 3] = 0
    with pytest.raises(AssertionError):
        assert_conv(y, x, w, bias)


def test_a_narrowed_bias_and_operands_narrowed_in_two_ways_are_no_bug():
    x, w, bias = normal((8, 2304, 1, 1), (16, 2304, 1, 1), 16)
    w /= 34
    mixed = dense(cut(x, 11, rounds=False), cut(w, 11)).astype("f4")
    assert_conv(mixed, x, w, contract="tf32")
    with pytest.raises(AssertionError, match="but one truncated"):
        assert_conv(mixed, x, w)
    autocast = dense(cut(x, 8), cut(w, 8), cut(8 * bias, 8)).astype("f4")
    with pytest.raises(AssertionError, match=r"(?s)all inputs rounded to bf16.*COARSER"):
        assert_conv(autocast, x, w, 8 * bias)


def test_narrowed_operands_fail_until_the_contract_allows_them():
    x, w = normal((1, 16, 8, 8), (4, 16, 3, 3))
    tf32 = [(array.view("u4") & 0xFFFFE000).view("f4") for array in (x, w)]
    y = convolve(*tf32).astype("f4")
    with pytest.raises(AssertionError, match='COARSER ARITHMETIC.*contract="tf32"'):
        assert_conv(y, x, w)
    assert_conv(y, x, w, contract="tf32")


@pytest.mark.parametrize(
    ("keywords", "error", "message"),
    [
        ({"stride": 2}, AssertionError, r"wrong shape: got f32\[1,2,3,3\].* is \[1, 2, 2, 2\]"),
        ({"stride": 0}, ValueError, "stride takes numbers from 1"),
        ({"stride": 1.0}, TypeError, "stride takes whole numbers"),
        ({"dilation": (1, 1, 1)}, ValueError, "does not fit 2 spatial dimensions"),
        ({"padding": "full"}, ValueError, "give the padding in numbers"),
        ({"groups": 2}, ValueError, "the channels do not fit"),
        ({"bias": np.zeros(3)}, ValueError, "for 2 output channels"),
        ({"bias": np.zeros(2, complex)}, TypeError, "bias has the dtype complex128"),
        ({"activation": "mish"}, ValueError, "unknown activation 'mish': they are relu"),
        ({"activation": ("relu", 1)}, ValueError, "takes 0 finite constants"),
        ({"gradient": "input"}, ValueError, "goes with grad_output"),
        ({"gradient": "input", "grad_output": np.zeros(4)}, ValueError, "the layer's result is"),
        ({"output_padding": 1}, ValueError, "goes with transposed=True"),
        ({"dimension_numbers": ("NHWC", "HWIO", "NHWK")}, ValueError, "'NHWK' in"),
        ({"contract": "loose"}, ValueError, "tf32"),
    ],
)
def test_a_mistake_is_named_and_the_next_call_works(keywords, error, message):
    x, w = normal((1, 2, 4, 4), (2, 2, 2, 2))
    y = convolve(x, w).astype("f4")
    with pytest.raises(error, match=message):
        assert_conv(y, x, w, **keywords)
    assert_conv(y, x, w)


def small_case(size):
    x, w = normal((1, 2, 4, size + 2), (2, 2, 2, 2))
    judges(convolve(x, w).astype("f4"), x, w)
    return judge._JUDGE.process.pid


def test_one_oracle_serves_all_threads_and_a_fork_gets_its_own():
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        (pid,) = set(pool.map(small_case, range(16)))
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply(small_case, [1]) != pid
    assert small_case(1) == pid
    judge._JUDGE.process.kill()
    judge._JUDGE.process.wait()
    assert small_case(1) != pid


def test_jax_arrays_in_bf16_and_fp8():
    python = os.environ.get("CONVCHECK_PYTHON", "python3")
    require(
        subprocess.run([python, "-c", "import jaxlib"], capture_output=True).returncode == 0, "JAX"
    )
    script = """
import jax, numpy as np
from convcheck import assert_conv
layouts, random = ("NHWC", "HWIO", "NHWC"), np.random.default_rng(1)
for operands, result in (("bfloat16", "bfloat16"), ("float8_e4m3fn", "float32")):
    shapes = (1, 6, 5, 3), (3, 2, 3, 4)
    x, w = (jax.numpy.asarray(random.normal(size=shape), operands) for shape in shapes)
    y = jax.lax.conv_general_dilated(
        x, w, (2, 2), "SAME", dimension_numbers=layouts, preferred_element_type=result)
    for changed in (jax.nn.leaky_relu(y), y):
        try:
            assert_conv(changed, x, w, None, 2, "SAME", activation="leaky_relu",
                        dimension_numbers=layouts)
            print("passes")
        except AssertionError:
            print("fails")
"""
    environment = {**os.environ, "PYTHONPATH": str(BUILD / "python"), "JAX_PLATFORMS": "cpu"}
    assert execute(python, "-B", "-c", script, env=environment).endswith("passes\nfails\n" * 2)
