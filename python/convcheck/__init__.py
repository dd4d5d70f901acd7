"""convcheck finds convolution bugs in compilers and kernel libraries.

convcheck.assert_conv   judges a result in a test of your own
convcheck.worker        makes a backend of one function
"""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from convcheck.assertion import assert_conv

__all__ = ["assert_conv"]


def __getattr__(name: str) -> Any:
    # The command does not wait for NumPy, and a worker that lacks it can say what to install.
    if name != "assert_conv":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from convcheck.assertion import assert_conv

    return assert_conv
