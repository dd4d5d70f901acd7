"""jax_activations.py FOLDER: writes layers as JAX spells them, and what a case should keep."""

import json
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
from jax import nn
from jax_programs import conv, write_forms

EPILOGUES = {
    "sigmoid": lambda y, b: nn.sigmoid(y),
    "elu": lambda y, b: nn.elu(y),
    "silu": lambda y, b: nn.silu(y),
    "gelu": lambda y, b: nn.gelu(y, approximate=False),
    "gelu-tanh": lambda y, b: nn.gelu(y),
    "hard-swish": lambda y, b: nn.hard_swish(y),
    "hard-sigmoid": lambda y, b: nn.hard_sigmoid(y),
    "relu6": lambda y, b: nn.relu6(y),
    "clip -1 to 1": lambda y, b: jnp.clip(y, -1, 1),
    "prelu": lambda y, b: jnp.where(y >= 0, y, b * y),
    "bias, silu, channel-scale": lambda y, b: nn.silu(y + b) * b,
    "bias, relu": lambda y, b: nn.relu((y - b) * b + b),
    # These are near to activations that a case has, and must not be taken for them.
    "the convolution alone": lambda y, b: y * nn.sigmoid(1.702 * y),
    "bias": lambda y, b: nn.mish(y + b),
}


def dequantized(x, w, b):
    y = conv((x.astype(jnp.float32) - 3) * 0.5, w.astype(jnp.float32) * b)
    return jnp.clip(jnp.round(nn.relu(y) / 4) + 5, -128, 127).astype(jnp.int8)


def float8(x, w, b):
    y = conv(x.astype(jnp.float32) * 2, w.astype(jnp.float32))
    return jnp.clip(y, -448, 448).astype(jnp.float8_e4m3fn)


def write(name, function, operands, result):
    shapes = zip(([2, 6, 4], [3, 4, 4], [4]), (operands, operands, result), strict=True)
    lowered = jax.jit(function).lower(*(jax.ShapeDtypeStruct(*shape) for shape in shapes))
    write_forms(Path(sys.argv[1], name), lowered.as_text())


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir()
    expected = {}
    for index, (kept, epilogue) in enumerate(EPILOGUES.items()):
        for type in ("float32", "bfloat16"):
            write(f"{index}-{type}", lambda x, w, b, f=epilogue: f(conv(x, w), b), type, type)
            expected[f"{index}-{type}"] = kept
    write("int8", dequantized, "int8", "float32")
    expected["int8"] = (
        "input zero point 3, channel-scale, relu, scale 0.25, quantize to s8 with zero point 5"
    )
    write("fp8", float8, jnp.float8_e4m3fn, "float32")
    expected["fp8"] = "scale 2, quantize to f8e4m3fn"
    Path(sys.argv[1], "expected.json").write_text(json.dumps(expected))
