"""From the arguments of `assert_conv` to one forward convolution, as StableHLO defines it."""

import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from convcheck.window import Window


class Problem(NamedTuple):
    """The operands are [N, C, spatial...] and [K, C / groups, spatial...]."""

    input: np.ndarray
    kernel: np.ndarray
    window: list[Window]
    feature_groups: int = 1
    batch_groups: int = 1

    @property
    def result_shape(self) -> tuple[int, ...]:
        sizes = (d.output_size(n) for d, n in zip(self.window, self.input.shape[2:], strict=True))
        return (self.input.shape[0] // self.batch_groups, self.kernel.shape[0], *sizes)


def axes_of(dimension_numbers: Any, rank: int, transposed: bool) -> list[list[int]]:
    """For x, w and y, the axes that give PyTorch's order."""
    if dimension_numbers is None:
        return [list(range(rank))] * 3
    specs = list(dimension_numbers)
    if len(specs) != 3 or not all(isinstance(spec, str) for spec in specs):
        raise ValueError(
            f"dimension_numbers must be three strings, such as ('NHWC', 'HWIO', 'NHWC'), "
            f"not {dimension_numbers!r}"
        )
    # As in JAX, stride, padding and dilation follow the kernel's order of spatial dimensions.
    spatial = [letter for letter in specs[1] if letter not in "OI"]
    axes = []
    for spec, first in zip(specs, ("NC", "IO" if transposed else "OI", "NC"), strict=True):
        letters = [*first, *spatial]
        if len(set(spec)) != rank or sorted(spec) != sorted(letters):
            raise ValueError(
                f"{spec!r} in dimension_numbers must name {rank} dimensions, "
                f"with each of {', '.join(letters)} once"
            )
        axes.append([spec.index(letter) for letter in letters])
    return axes


def per_dimension(name: str, value: Any, count: int) -> list[Any]:
    values = list(value) if isinstance(value, Sequence | np.ndarray) else [value]
    if len(values) not in (1, count):
        raise ValueError(f"{name}={value!r} does not fit {count} spatial dimensions")
    return values * count if len(values) == 1 else values


def whole(name: str, value: Any, least: int = -(2**31)) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} takes whole numbers, not {value!r}") from None
    if not least <= number < 2**31:
        raise ValueError(f"{name} takes numbers from {least} to 2^31, not {number}")
    return number


def window_of(
    x: np.ndarray, w: np.ndarray, stride: Any, padding: Any, dilation: Any, transposed: bool
) -> list[Window]:
    count = w.ndim - 2
    if isinstance(padding, str):
        if padding.lower() not in ("valid", "same") or (transposed and padding.lower() == "same"):
            raise ValueError(f"give the padding in numbers: {padding!r} does not say them here")
        padding = ["same" if padding.lower() == "same" else 0]
    window = []
    for n, size, step, pad, gap in zip(
        x.shape[2:],
        w.shape[2:],
        per_dimension("stride", stride, count),
        per_dimension("padding", padding, count),
        per_dimension("dilation", dilation, count),
        strict=True,
    ):
        d = Window(size, whole("stride", step, 1), kernel_dilation=whole("dilation", gap, 1))
        if isinstance(pad, str) and pad == "same":
            total = max((-(-n // d.stride) - 1) * d.stride + d.extent - n, 0)
            pad = (total // 2, total - total // 2)
        low, high = (whole("padding", side) for side in per_dimension("padding", pad, 2))
        window.append(d._replace(padding_low=low, padding_high=high))
    return window


def transposed_sizes(x: np.ndarray, window: list[Window], output_padding: Any) -> list[int]:
    """The spatial sizes of a transposed convolution's result."""
    extras = per_dimension("output_padding", output_padding, len(window))
    return [
        (n - 1) * d.stride
        + d.extent
        - d.padding_low
        - d.padding_high
        + whole("output_padding", extra, 0)
        for n, d, extra in zip(x.shape[2:], window, extras, strict=True)
    ]


def input_gradient(
    y: np.ndarray, w: np.ndarray, window: list[Window], groups: int, sizes: Sequence[int]
) -> Problem:
    """`sizes` are the spatial ones of the forward convolution's input."""
    outputs, inputs, *taps = w.shape
    kernel = w.reshape(groups, outputs // groups, inputs, *taps).swapaxes(1, 2)
    backward = [
        d.for_input_gradient(n, m) for d, n, m in zip(window, sizes, y.shape[2:], strict=True)
    ]
    return Problem(y, kernel.reshape(groups * inputs, outputs // groups, *taps), backward, groups)


def filter_gradient(x: np.ndarray, y: np.ndarray, window: list[Window], groups: int) -> Problem:
    """Its result is [C / groups, K, spatial...]."""
    backward = [
        d.for_filter_gradient(n, m)
        for d, n, m in zip(window, x.shape[2:], y.shape[2:], strict=True)
    ]
    return Problem(x.swapaxes(0, 1), y.swapaxes(0, 1), backward, batch_groups=groups)
