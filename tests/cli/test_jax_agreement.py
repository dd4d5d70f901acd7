"""The evaluator against JAX's own activations and FP8. JAX comes from $CONVCHECK_PYTHON."""

from pathlib import Path

import numpy as np
from conftest import run
from test_export import case, dot, export_both, not_ok


def splat(name, value):
    return [f"{name}0 = f32[] constant({value})", f"{name} = f32[6,8] broadcast({name}0)"]


HALF_TIMES_ONE_PLUS = [
    *splat("half", 0.5),
    *splat("one", 1),
    "h = multiply(y, half)",
    "p = add(odd, one)",
    "r = multiply(h, p)",
]
HARD_SIGMOID = [
    *(
        line
        for pair in {"zero": 0, "half": 0.5, "one": 1, "six": 6}.items()
        for line in splat(*pair)
    ),
    "d = divide(y, six)",
    "p = add(d, half)",
    "s = clamp(zero, p, one)",
]
BELOW_ZERO = [*splat("zero", 0), "above = compare(y, zero), direction=GT"]
# JAX's own function of the sums y, and the same in HLO.
ACTIVATIONS = {
    "jax.nn.relu(y)": [*splat("zero", 0), "r = maximum(y, zero)"],
    "jax.nn.relu6(y)": [*splat("zero", 0), *splat("six", 6), "r = clamp(zero, y, six)"],
    "jax.nn.elu(y)": [*BELOW_ZERO, "e = exponential-minus-one(y)", "r = select(above, y, e)"],
    "jax.nn.leaky_relu(y, 0.25)": [
        *BELOW_ZERO,
        *splat("slope", 0.25),
        "m = multiply(y, slope)",
        "r = select(above, y, m)",
    ],
    "jax.nn.leaky_relu(y, rest[0])": [
        "slopes = f32[8] parameter(2)",
        "slope = f32[6,8] broadcast(slopes), dimensions={1}",
        *BELOW_ZERO,
        "m = multiply(y, slope)",
        "r = select(above, y, m)",
    ],
    "jax.nn.tanh(y)": ["r = tanh(y)"],
    "jax.nn.sigmoid(y)": ["r = logistic(y)"],
    "jax.nn.silu(y)": ["s = logistic(y)", "r = multiply(y, s)"],
    "jax.nn.gelu(y, approximate=False)": [
        *splat("root", 0.70710678),
        "z = multiply(y, root)",
        "odd = erf(z)",
        *HALF_TIMES_ONE_PLUS,
    ],
    "jax.nn.gelu(y, approximate=True)": [
        *splat("a", 0.044715),
        *splat("b", 0.79788456),
        "y2 = multiply(y, y)",
        "y3 = multiply(y2, y)",
        "c = multiply(y3, a)",
        "q = add(y, c)",
        "z = multiply(q, b)",
        "odd = tanh(z)",
        *HALF_TIMES_ONE_PLUS,
    ],
    "jax.nn.hard_sigmoid(y)": HARD_SIGMOID,
    "jax.nn.hard_swish(y)": [*HARD_SIGMOID, "r = multiply(y, s)"],
    "y.clip(-2, 5)": [*splat("floor", -2), *splat("top", 5), "r = clamp(floor, y, top)"],
}


def test_the_evaluator_agrees_with_jax_on_each_activation_and_on_fp8(jaxlib):
    """One check, with narrow ranges, takes the module under JAX, JAX's own function, and ours."""
    sums = dot("f32[6,3]", "f32[3,8]", "f32[6,8]")
    cases = [(function, [*sums, *lines], 2) for function, lines in ACTIVATIONS.items()]
    for name, dtype, top in [("f8e4m3fn", "float8_e4m3fn", 448), ("f8e5m2", "float8_e5m2", 57344)]:
        sums = dot(f"{name}[6,3]", f"{name}[3,8]", "f32[6,8]")
        scaled = [*sums, *splat("scale", top / 32), "s = multiply(y, scale)"]
        saturated = [*splat("floor", -top), *splat("top", top), "c = clamp(floor, s, top)"]
        narrow = f"r = {name}[6,8] convert"
        cases += [
            ("y", sums, 6),
            (f"(y * {top / 32}).astype(jnp.{dtype})", [*scaled, f"{narrow}(s)"], 6),
            (
                f"(y * {top / 32}).clip(-{top}, {top}).astype(jnp.{dtype})",
                [*scaled, *saturated, f"{narrow}(c)"],
                6,
            ),
        ]
    files = []
    for i, (function, lines, limit) in enumerate(cases):
        random = np.random.default_rng(i)
        values = [random.integers(-4 * limit, 4 * limit, size) / 4 for size in (18, 24, 8)]
        if limit > 2:
            values = [np.round(v) for v in values]  # Both FP8 types hold these.
        notes = [
            f"input {n}: values {' '.join(map(str, v))}"
            for n, v in enumerate(values[: "".join(lines).count("parameter(")])
        ]
        path = Path(case(*lines, name=f"{i}.hlo"))
        head = "".join(f"// {line}\n" for line in ["convcheck reproducer 1", *notes])
        path.write_text(head + path.read_text())
        script, module = export_both(path)
        run("eval", path, "--output", f"{i}.npy")
        text = Path(script).read_text()
        assert "wide enough" not in text
        own = f"y = jnp.float32(x) @ jnp.float32(w)\n    return {function}"
        ours = f"return np.load('{i}.npy').view(theirs(x, w, *rest).dtype)"
        for name, body in {f"{i}-own.py": own, f"{i}-ours.py": ours}.items():
            other = f"import jax.numpy as jnp\ntheirs = run\ndef run(x, w, *rest):\n    {body}"
            Path(name).write_text(text.replace("\ngot = ", f"\n{other}\ngot = "))
            files.append(name)
        files += [script, module]
    assert not_ok(files) == {}
