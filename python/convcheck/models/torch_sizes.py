"""The symbolic sizes of a torch.export archive.

They are stored as Python text, which PyTorch's loader evaluates. Here it is only parsed.
"""

import ast
import math
import operator
import re
from collections.abc import Callable
from fractions import Fraction
from typing import Any

from convcheck.models.graph import Refusal, Sizes

MAX_TEXT = 4096
MAX_VALUE = 1 << 62
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "Integer": lambda value: value,
    "Rational": Fraction,
    "Add": lambda *terms: sum(terms),
    "Mul": lambda *factors: math.prod(factors),
    "Pow": lambda base, power: Fraction(base) ** power if abs(power) <= 8 else MAX_VALUE,
    "FloorDiv": operator.floordiv,
    "CleanDiv": operator.floordiv,
    "IntTrueDiv": Fraction,
    "Mod": operator.mod,
    "PythonMod": operator.mod,
    "Max": max,
    "Min": min,
    "CeilToInt": math.ceil,
    "FloorToInt": math.floor,
    "TruncToInt": math.trunc,
    "ToFloat": Fraction,
    "Float": Fraction,
}


def parse(text: str) -> ast.expr:
    if len(text) > MAX_TEXT:
        raise Refusal(f"a symbolic size is longer than the limit of {MAX_TEXT:,} characters")
    return ast.parse(text, mode="eval").body


def symbols_in(text: str) -> set[str]:
    calls = [node for node in ast.walk(parse(text)) if isinstance(node, ast.Call)]
    return {ast.literal_eval(c.args[0]) for c in calls if getattr(c.func, "id", "") == "Symbol"}


def evaluate(node: ast.expr, symbols: dict[str, int]) -> Any:
    """Raises KeyError for a symbol or function that it lacks."""
    if not isinstance(node, ast.Call):
        if not re.fullmatch(r"'?-?[\d.]{1,30}'?", text := ast.unparse(node)):
            raise KeyError(text)
        return Fraction(text.strip("'"))
    name = getattr(node.func, "id", "")
    if name == "Symbol":
        return symbols[ast.literal_eval(node.args[0])]
    value = FUNCTIONS[name](*(evaluate(argument, symbols) for argument in node.args))
    if max(abs(Fraction(value).numerator), Fraction(value).denominator) >= MAX_VALUE:
        raise KeyError(name)
    return value


class Symbols:
    """A symbol has the size that --size gives to an input's dimension, or else the example's."""

    def __init__(self, model: dict[str, Any], sizes: Sizes) -> None:
        self.values: dict[str, int] = {}
        self.changed: set[str] = set()
        self.examples: list[str] = []  # The dimensions that keep the example's size.
        self.cache: dict[str, int | None] = {}
        graph = model["graph_module"]["graph"]
        dimensions = [
            (f"{name}:{index}", size["as_expr"])
            for name in (
                given["as_tensor"]["name"] for given in graph["inputs"] if "as_tensor" in given
            )
            for index, size in enumerate(graph["tensor_values"][name]["sizes"])
            if "as_expr" in size
        ]
        for name, expression in dimensions:
            if (size := sizes.use(name)) is not None:
                self.solve(name, expression["expr_str"], size)
        self.changed = set(self.values)
        for name, expression in dimensions:
            hint = (expression.get("hint") or {}).get("as_int")
            if hint and not symbols_in(expression["expr_str"]) <= set(self.values):
                self.solve(name, expression["expr_str"], hint)
                self.examples.append(f"{name}={hint}")
        for symbol in self.changed:
            bounds = model.get("range_constraints", {}).get(symbol, {})
            # PyTorch traces with sizes from 2 up, and then takes 1 too.
            low, high = bounds.get("min_val") or 0, bounds.get("max_val") or math.inf
            if not (low if low > 2 else 0) <= self.values[symbol] <= high:
                raise Refusal("a --size is outside the range that the model was exported for")

    def solve(self, name: str, text: str, size: int) -> None:
        """An input's size is a linear function of one symbol."""
        (symbol,) = symbols_in(text)
        at_0, at_1 = (evaluate(parse(text), {symbol: value}) for value in (0, 1))
        value = Fraction(size - at_0) / (at_1 - at_0)
        if value.denominator != 1 or self.values.setdefault(symbol, int(value)) != value:
            raise Refusal(f"the model was not exported for a size of {size} in {name}")

    def size(self, given: dict[str, Any]) -> int | None:
        """None if it depends on the data."""
        if "as_int" in given:
            return int(given["as_int"])
        text = given["as_expr"]["expr_str"]
        if text not in self.cache:
            try:
                self.cache[text] = int(evaluate(parse(text), self.values))
            except (KeyError, ZeroDivisionError):
                hint = (given["as_expr"].get("hint") or {}).get("as_int")
                self.cache[text] = None if symbols_in(text) & self.changed else hint
        return self.cache[text]
