"""XLA as a convcheck worker: compiles each module's text with jaxlib, and runs it.

It speaks the worker protocol of docs/formats.md, and is what `--backend xla` starts.
"""

import json
import os
import sys
from typing import Any, TextIO

try:
    import jax
    import jaxlib
    import ml_dtypes
    import numpy as np
    from jaxlib import _jax, xla_client
except ImportError as error:
    sys.exit(f"{sys.executable} has no JAX ({error}): install it with 'pip install jax'")


class UnsupportedError(Exception):
    """XLA declines the module, which is no finding."""


def parse(text: str) -> Any:
    """Returns XLA's computation for the text, through whichever module has the parser."""
    parser = _jax if hasattr(_jax, "hlo_module_from_text") else jaxlib._hlo
    module = parser.hlo_module_from_text(text)
    return xla_client.XlaComputation(module.as_serialized_hlo_module_proto())


def check_operand_types(signature: Any, text: str) -> None:
    """HLO allows operands of two types, but StableHLO, the only way into the compiler, does not."""
    operands = {shape.numpy_dtype() for shape in signature.parameter_shapes()[:2]}
    if "convolution(" in text and operands == {np.dtype(np.uint8), np.dtype(np.int8)}:
        raise UnsupportedError("StableHLO has no convolution of u8 by s8")


def load(path: str) -> Any:
    array = np.load(path)
    return array.view(ml_dtypes.bfloat16) if array.dtype.kind == "V" else array


def run(request: dict[str, Any], device: Any) -> None:
    computation = parse(request["hlo"])
    signature = computation.program_shape()
    check_operand_types(signature, request["hlo"])
    # The way through StableHLO drops layouts, so they are passed beside it.
    options = xla_client.CompileOptions()
    options.argument_layouts = signature.parameter_shapes()
    options.executable_build_options.result_layout = signature.result_shape()
    stablehlo = _jax.mlir.xla_computation_to_mlir_module(computation)
    executable = device.client.compile_and_load(stablehlo, [device], options)
    inputs = [
        place(load(path), shape, device)
        for path, shape in zip(request["inputs"], signature.parameter_shapes(), strict=True)
    ]
    np.save(request["output"], np.asarray(executable.execute(inputs)[0]))


def place(array: Any, shape: Any, device: Any) -> Any:
    """Puts the array on the device in the shape's layout."""
    from jax.experimental.layout import Format, Layout

    major_to_minor = tuple(reversed(shape.layout().minor_to_major()))
    if major_to_minor == tuple(range(array.ndim)):
        return jax.device_put(array, device)
    sharding = jax.sharding.SingleDeviceSharding(device)
    return jax.device_put(jax.device_put(array, device), Format(Layout(major_to_minor), sharding))


def answer(request: dict[str, Any], device: Any) -> dict[str, Any]:
    try:
        run(request, device)
    except UnsupportedError as error:
        return {"status": "unsupported", "message": str(error)}
    except Exception as error:
        declined = str(error).startswith(("UNIMPLEMENTED", "RESOURCE_EXHAUSTED"))
        return {"status": "unsupported" if declined else "error", "message": str(error)}
    return {"status": "ok"}


def send(replies: TextIO, message: dict[str, Any]) -> None:
    print(json.dumps(message), file=replies, flush=True)


def main() -> None:
    # Whatever XLA prints must not land among the replies.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    jax.config.update("jax_enable_x64", True)
    device = jax.devices()[0]
    flags = os.environ.get("XLA_FLAGS", "")
    send(
        replies,
        {
            "protocol": 1,
            "name": "xla",
            "version": jaxlib.__version__,
            "device": device.device_kind,
            "flags": flags and f"XLA_FLAGS={flags}",
        },
    )
    for line in sys.stdin:
        request = json.loads(line)
        send(replies, {"id": request["id"], **answer(request, device)})


if __name__ == "__main__":
    main()
