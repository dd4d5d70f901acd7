"""`assert_conv`: the oracle as an assertion."""

import math
from typing import Any, Literal

import numpy as np

from convcheck import arrays, judge, layer

# By convcheck's name, the constants that each takes, with PyTorch's defaults.
ACTIVATIONS: dict[str, tuple[float, ...]] = {
    "relu": (),
    "relu6": (),
    "elu": (),
    "leaky-relu": (0.01,),
    "tanh": (),
    "sigmoid": (),
    "silu": (),
    "gelu": (),
    "gelu-tanh": (),
    "hard-swish": (),
    "hard-sigmoid": (),
    "clip": (-1, 1),
    "prelu": (),  # It takes an array of slopes.
}

CONCLUSIONS = {
    "bug": "A BUG: the errors are larger than rounding makes them.",
    "rounding-or-bug": "ROUNDING OR A BUG: the errors are small, but more than the contract "
    "allows. To settle it, test on small integers, whose sums are exact.",
    "inconclusive": "INCONCLUSIVE: rounding may account for the errors, and could hide a fault as "
    "well. Test on small integers, whose sums are exact.",
    "coarser-rounding": "COARSER ARITHMETIC: the result was narrowed. If that is meant, pass it "
    "in the narrower type.",
}


def assert_conv(
    y: Any,
    x: Any,
    w: Any,
    bias: Any = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
    *,
    activation: str | tuple[Any, ...] | None = None,
    transposed: bool = False,
    output_padding: Any = 0,
    gradient: Literal["input", "weight"] | None = None,
    grad_output: Any = None,
    dimension_numbers: tuple[str, str, str] | None = None,
    contract: str = "default",
) -> None:
    """Raises AssertionError unless a correct implementation of the layer can give `y`.

    The arrays are NumPy's, PyTorch's or JAX's. The arguments up to `groups`, and `output_padding`,
    are those of `torch.nn.functional.conv2d` and `conv_transpose2d`, in any number of dimensions.

    Args:
        padding: also a pair (low, high) for each dimension.
        activation: such as "relu", ("leaky_relu", 0.2), ("clip", 0, 4) or ("prelu", slopes).
        gradient: `y` is the gradient of `x` or of `w`, given `grad_output`, which is that of the
            convolution's result.
        dimension_numbers: the layouts of `x`, `w` and the layer's result, as in JAX:
            ("NHWC", "HWIO", "NHWC").
        contract: what arithmetic to allow, such as "tf32".
    """
    __tracebackhide__ = True  # pytest then shows the caller's line.
    y, x, w = (numbers(name, array) for name, array in (("y", y), ("x", x), ("w", w)))
    if gradient not in (None, "input", "weight") or (gradient is None) != (grad_output is None):
        raise ValueError('gradient is "input" or "weight", and goes with grad_output')
    if gradient and activation:
        raise ValueError("for a gradient, leave out the activation and apply its derivative first")
    if not transposed and np.any(output_padding):
        raise ValueError("output_padding goes with transposed=True")
    summary = f"{'transposed ' * transposed}convolution of {shown(x)} and {shown(w)}"
    unbatched = x.ndim == w.ndim - 1 and dimension_numbers is None
    if w.ndim < 3 or x.ndim + unbatched != w.ndim or 0 in w.shape:
        raise ValueError(f"there is no {summary}")

    x_axes, w_axes, y_axes = layer.axes_of(dimension_numbers, w.ndim, transposed)
    x, w = (x[None] if unbatched else x).transpose(x_axes), w.transpose(w_axes)
    groups = layer.whole("groups", groups, 1)
    if w.shape[0] % groups or x.shape[1] != (w.shape[0] if transposed else w.shape[1] * groups):
        raise ValueError(
            f"the channels do not fit in a {summary} with groups={groups}; for layouts other than "
            "PyTorch's, give dimension_numbers"
        )
    window = layer.window_of(x, w, stride, padding, dilation, transposed)
    if transposed:
        sizes = layer.transposed_sizes(x, window, output_padding)
        problem = layer.input_gradient(x, w, window, groups, sizes)
    else:
        problem = layer.Problem(x, w, window, groups)

    result_axes = y_axes
    if gradient:
        dy = numbers("grad_output", grad_output)
        if dy.shape != (due := laid_out(problem.result_shape, y_axes)[unbatched:]):
            raise ValueError(f"grad_output is {shown(dy)}, and the layer's result is {list(due)}")
        dy, bias = (dy[None] if unbatched else dy).transpose(y_axes), None
        if gradient == "weight":
            image, image_gradient = (dy, x) if transposed else (x, dy)
            problem = layer.filter_gradient(image, image_gradient, window, groups)
            result_axes, unbatched = [w_axes[1], w_axes[0], *w_axes[2:]], False
        elif transposed:
            # With an output_padding of a stride or more, this has positions that x lacks.
            cropped = [
                d._replace(padding_high=d.padding_high - d.output_padding(n, m))
                for d, n, m in zip(window, sizes, x.shape[2:], strict=True)
            ]
            problem, result_axes = layer.Problem(dy, w, cropped, groups), x_axes
        else:
            problem, result_axes = layer.input_gradient(dy, w, window, groups, x.shape[2:]), x_axes
        summary = f"{gradient} gradient of the {summary}"

    if y.shape != (due := laid_out(problem.result_shape, result_axes)[unbatched:]):
        raise AssertionError(f"wrong shape: got {shown(y)}, and the {summary} is {list(due)}")
    channels = problem.result_shape[1]
    if bias is not None and (bias := numbers("bias", bias)).shape != (channels,):
        raise ValueError(f"bias is {shown(bias)}, for {channels} output channels")
    result = y[None] if unbatched else y
    reply = assess(
        problem, bias, parse_activation(activation, channels), result, result_axes, contract
    )
    if reply["answer"] != "within-rounding":
        raise AssertionError(explain(reply, f"{shown(y)} as the {summary}", y.size))


def numbers(name: str, array: Any) -> np.ndarray:
    array = arrays.to_numpy(array)
    if array.dtype.name not in arrays.TYPE_NAMES and array.dtype.kind not in "iu":
        raise TypeError(
            f"{name} has the dtype {array.dtype}; convcheck judges integers and "
            + ", ".join(dtype for dtype in arrays.TYPE_NAMES if "float" in dtype)
        )
    return array


def shown(array: np.ndarray) -> str:
    name = arrays.TYPE_NAMES.get(array.dtype.name, array.dtype.name)
    return f"{name}[{','.join(map(str, array.shape))}]"


def laid_out(shape: tuple[int, ...], axes: list[int]) -> tuple[int, ...]:
    return tuple(shape[axes.index(axis)] for axis in range(len(axes)))


def parse_activation(activation: Any, channels: int) -> dict[str, Any] | None:
    if activation is None:
        return None
    spelled, *constants = activation if isinstance(activation, tuple | list) else [activation]
    for name, defaults in ACTIVATIONS.items():
        if name.replace("-", "") != str(spelled).lower().replace("_", "").replace("-", ""):
            continue
        if name == "prelu":
            slopes = (
                numbers("the slope", constants[0]).ravel() if len(constants) == 1 else np.empty(0)
            )
            if slopes.size not in (1, channels):
                raise ValueError(f"prelu takes an array of 1 or {channels} slopes")
            return {"name": name, "constants": [], "slopes": np.resize(slopes, channels)}
        constants = [float(constant) for constant in constants or defaults]
        if len(constants) != len(defaults) or not all(map(math.isfinite, constants)):
            raise ValueError(f"{spelled} takes {len(defaults)} finite constants, not {constants}")
        return {"name": name, "constants": constants}
    raise ValueError(f"unknown activation {spelled!r}: they are {', '.join(ACTIVATIONS)}")


def as_f64(array: np.ndarray) -> np.ndarray:
    if (
        array.dtype.kind in "iu"
        and max(-int(array.min(initial=0)), int(array.max(initial=0))) > 2**53
    ):
        raise ValueError("convcheck judges integers only up to 2^53")
    return array.astype(np.float64)


def assess(
    problem: layer.Problem,
    bias: np.ndarray | None,
    activation: dict[str, Any] | None,
    result: np.ndarray,
    result_axes: list[int],
    contract: str,
) -> dict[str, Any]:
    if result.size == 0:  # Its shape was all that could be wrong.
        return {"answer": "within-rounding"}
    slopes = activation.pop("slopes", None) if activation else None
    tensors = [t for t in (problem.input, problem.kernel, bias, slopes, result) if t is not None]
    tensors = [t.astype(np.int8) if t.dtype.name == "int4" else t for t in tensors]
    foreign = [tensor.dtype.name not in arrays.TYPE_NAMES for tensor in tensors]
    integer_range = None
    if result.dtype.kind in "iu" and (any(foreign) or bias is not None or activation):
        # The oracle's post-ops are in floating point, and f64 holds these sums exactly.
        if all(tensor.dtype.kind in "iub" for tensor in tensors):
            integer_range = np.iinfo(result.dtype).min, np.iinfo(result.dtype).max
        tensors = [as_f64(tensor) for tensor in tensors]
    else:
        tensors = [as_f64(t) if wide else t for t, wide in zip(tensors, foreign, strict=True)]
    sums = tensors[-1].dtype
    if sums.name.startswith("float8"):
        sums = np.dtype(np.float32)  # Nothing adds in FP8.
    # Frameworks give a 16-bit layer's bias, and the slope of its activation, either precision.
    request = {
        "window": [d._asdict() for d in problem.window],
        "feature_groups": problem.feature_groups,
        "batch_groups": problem.batch_groups,
        "result_axes": result_axes,
        "sum_type": arrays.TYPE_NAMES[sums.name],
        "bias": bias is not None,
        "activation": activation,
        "contract": contract,
        "integer_range": integer_range,
    }
    reply = judge.ask({**request, "post_op_type": request["sum_type"]}, tensors)
    if reply["answer"] != "within-rounding" and sums.itemsize == 2:
        wider = judge.ask({**request, "post_op_type": "f32"}, tensors)
        return min(reply, wider, key=lambda r: (r["answer"] != "within-rounding", r["wrong"]))
    return reply


def explain(reply: dict[str, Any], summary: str, elements: int) -> str:
    rows = [(key, text) for key, text in reply["diagnosis"] if key not in ("map", "verdict")]
    if reply["largest_error"]:
        at = ",".join(map(str, reply["largest_at"]))
        rows.append(("error", f"largest {reply['largest_error']:.3g} at [{at}]"))
    if reply["arithmetic"]:
        rows.append(("fits", reply["arithmetic"]))
    conclusion = CONCLUSIONS[reply["answer"]]
    if reply["answer"] == "coarser-rounding" and reply["contracts"]:
        choices = " or ".join(f'contract="{name}"' for name in reply["contracts"])
        conclusion = f"COARSER ARITHMETIC: if your hardware computes that way, pass {choices}."
    headline = "not within rounding"
    if reply["wrong"]:
        headline = f"wrong result: {reply['wrong']:,} of {elements:,} elements"
    return "\n".join(
        [headline, f"  {summary}", *(f"  {key:<8} {text}" for key, text in rows), conclusion]
    )
