"""The window of a convolution, and the windows that give its gradients."""

from typing import NamedTuple


class Window(NamedTuple):
    """One spatial dimension, as StableHLO defines it."""

    size: int
    stride: int = 1
    padding_low: int = 0
    padding_high: int = 0
    input_dilation: int = 1
    kernel_dilation: int = 1
    reversed: bool = False

    @property
    def extent(self) -> int:
        return (self.size - 1) * self.kernel_dilation + 1

    def span(self, input_size: int) -> int:
        return max((input_size - 1) * self.input_dilation + 1, 0)

    def slack(self, input_size: int) -> int:
        """How far the window can move. Negative if it does not fit."""
        return self.padding_low + self.span(input_size) + self.padding_high - self.extent

    def output_size(self, input_size: int) -> int:
        return max(self.slack(input_size) // self.stride + 1, 0)

    def output_padding(self, input_size: int, output_size: int) -> int:
        """The positions that no window reaches, of which a transposed convolution must be told."""
        return self.slack(input_size) - (output_size - 1) * self.stride

    def for_input_gradient(self, input_size: int, output_size: int) -> "Window":
        """Slides the kernel over the output's gradient."""
        unreached = self.output_padding(input_size, output_size)
        return self._replace(
            stride=self.input_dilation,
            padding_low=self.extent - 1 - self.padding_low,
            padding_high=self.extent - 1 - self.padding_high + unreached,
            input_dilation=self.stride,
            reversed=not self.reversed,
        )

    def for_filter_gradient(self, input_size: int, output_size: int) -> "Window":
        """Slides the output's gradient over the input. Any reversal is left to the result."""
        return self._replace(
            size=output_size,
            stride=self.kernel_dilation,
            padding_high=self.padding_high - self.output_padding(input_size, output_size),
            kernel_dilation=self.stride,
            reversed=False,
        )
