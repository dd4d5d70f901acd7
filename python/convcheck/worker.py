"""Makes a convcheck backend of one function, for `--backend 'exec:python3 mine.py'`.

    from convcheck import worker

    def compute(conv):
        return my_conv2d(conv.x, conv.w, conv.stride, conv.padding)

    worker.serve(compute, name="mine", types=["f32"], features=["stride", "padding"])

From its import on, whatever the process prints goes to standard error, and so cannot get among the
replies. Import it before any library that prints as it loads.
"""

import binascii
import io
import json
import os
import re
import shlex
import sys
import traceback
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

_REPLIES = os.fdopen(os.dup(1), "wb")
os.dup2(2, 1)
sys.stdout = sys.stderr  # It holds back no line, which a crash would lose.

import numpy as np  # noqa: E402

from convcheck import arrays, npy  # noqa: E402
from convcheck.conv import Conv, types  # noqa: E402

__all__ = ["Conv", "Module", "describe", "environment_flags", "exchange", "serve", "types"]

Json = dict[str, Any]
# Names, or each name with its contract.
Variants = Iterable[str] | Mapping[str, Json | None]


class Module(NamedTuple):
    """The case of a worker that declares no types."""

    hlo: str
    inputs: list[np.ndarray]
    variant: str


def describe(error: Exception) -> Json:
    """The reply for an exception: NotImplementedError declines the case; others are findings."""
    if isinstance(error, NotImplementedError):
        return {"status": "unsupported", "message": str(error)}
    if isinstance(error, MemoryError):
        return {"status": "unsupported", "message": "out of host memory"}
    traceback.print_exception(error)
    return {"status": "error", "message": f"{type(error).__name__}: {error}"}


def serve(
    compute: Callable[[Any], Any],
    *,
    name: str,
    version: str = "",
    device: str = "",
    flags: str = "",
    transport: str = "either",
    contract: Json | None = None,
    variants: Variants | Callable[[Any], Variants] | None = None,
    engine: Callable[[str], str] = lambda variant: "",
    compiles: bool = False,
    capabilities: Sequence[Json] = (),
    describe: Callable[[Exception], Json] = describe,
    check_device: Callable[[], object] = lambda: None,
    **only_capabilities: Any,
) -> None:
    """Answers convcheck until it is done. The keywords are the keys of docs/workers.md.

    `compute` gets a `Conv`, or a `Module` if there are no capabilities. It returns an array of
    NumPy, PyTorch or JAX, of the result's shape and type. `variants` may be a function of the case.
    `engine` names the code behind a variant, by which findings are grouped.
    `compiles` says that the variants compile each case, so that they take turns in a fuzz job.
    The keys of a single set of capabilities, such as `types`, may stand as keywords themselves.
    `check_device` is called after an error. If it raises too, convcheck starts a new worker.
    """

    def listed(variants: Variants) -> list[Json]:
        contracts = variants if isinstance(variants, Mapping) else dict.fromkeys(variants)
        return [
            {"name": name, "contract": contract, "engine": engine(name), "compiles": compiles}
            for name, contract in contracts.items()
        ]

    greeting: Json = {"name": name, "version": version, "device": device, "flags": flags}
    greeting |= {"transport": transport, "contract": contract}
    if variants is not None:
        greeting["variants"] = "per-case" if callable(variants) else listed(variants)
    if sets := [*capabilities, *filter(None, [only_capabilities])]:
        greeting["capabilities"] = [_spelled_out(one) for one in sets]

    def answer(request: Json) -> Json:
        try:
            case = _case_of(request)
        except OSError as error:
            return _without_files(error)
        try:
            if request.get("list") and callable(variants):
                return {"status": "ok", "variants": listed(variants(case))}
            result = arrays.to_numpy(compute(case))
        except Exception as error:
            reply = describe(error)
            if reply["status"] == "error" and raises(check_device):
                reply["status"] = "device-lost"
            return reply
        if isinstance(case, Conv) and case.result_name in case.views:
            result = _among_gaps(result, case)
        return _reply_with(result, request.get("output"))

    exchange(greeting, answer)


def exchange(greeting: Json, answer: Callable[[Json], Json]) -> None:
    """The lines of the protocol, for a worker that reads its requests itself."""
    np.seterr(all="ignore")  # NaN and infinity are among the test data.
    _send({"protocol": 1, **greeting})
    for line in sys.stdin:
        request = json.loads(line)
        reply = {"id": request["id"], **answer(request)}
        sys.stdout.flush()
        _send(reply)


def environment_flags(names: Iterable[str]) -> str:
    """For `flags`: those of these variables that are set."""
    return " ".join(f"{key}={shlex.quote(os.environ[key])}" for key in names if os.environ.get(key))


def raises(call: Callable[[], object]) -> bool:
    try:
        call()
    except Exception:
        return True
    return False


def _spelled_out(capabilities: Json) -> Json:
    entries = capabilities.get("types")
    if isinstance(entries, list | tuple):
        entries = [types(entry) if isinstance(entry, str) else entry for entry in entries]
    return {**capabilities, "types": entries}


def _send(message: Json) -> None:
    _REPLIES.write(json.dumps(message).encode() + b"\n")
    _REPLIES.flush()


def _load(source: str | bytes, type_name: str) -> np.ndarray:
    """From a file's path, or its content."""
    with open(source, "rb") if isinstance(source, str) else io.BytesIO(source) as file:
        return npy.read(file, type_name)


def _view(buffer: np.ndarray, conv: Conv, name: str) -> np.ndarray:
    strides = [stride * buffer.itemsize for stride in conv.views[name][0]]
    return np.ndarray(conv.shapes[name], buffer.dtype, buffer, strides=strides)


def _among_gaps(result: np.ndarray, conv: Conv) -> np.ndarray:
    if result.shape != conv.result_shape:  # The whole buffer, or a mistake for convcheck to name.
        return result
    size = conv.views[conv.result_name][1] * result.itemsize
    buffer = np.full(size, 0xFF, np.uint8).view(result.dtype)
    _view(buffer, conv, conv.result_name)[...] = result
    return buffer


def _case_of(request: Json) -> Conv | Module:
    """A request for the variants has no tensors."""
    sources = request.get("inputs") or [
        binascii.a2b_base64(data) for data in request.get("input_data", [])
    ]
    if "hlo" in request:
        entry = request["hlo"].partition("\nENTRY ")[2].partition("\n}")[0]
        names = {int(n): name for name, n in re.findall(r"= (\w+)\[\S* parameter\((\d+)\)", entry)}
        inputs = [
            _load(source, names[n]).astype(arrays.dtype(names[n]), copy=False)
            for n, source in enumerate(sources)
        ]
        return Module(request["hlo"], inputs, request["variant"])
    conv = Conv(request["convolution"], request["variant"])
    conv.plan = request.get("plan", 0)
    for name, source in zip(conv.operand_names, sources, strict=False):
        array = _load(source, conv.types[name])
        conv.operands[name] = _view(array, conv, name) if name in conv.views else array
    return conv


def _without_files(error: OSError) -> Json:
    """A full disk is not the library's fault."""
    return {"status": "unsupported", "message": f"cannot use a file: {error.strerror}"}


def _reply_with(result: np.ndarray, path: str | None) -> Json:
    if result.dtype.hasobject:
        return {"status": "error", "message": f"the worker's function returned {result!r:.200}"}
    parts = npy.encode(result)
    if path is None:
        data = binascii.b2a_base64(b"".join(parts), newline=False)
        return {"status": "ok", "output_data": data.decode()}
    try:
        with open(path, "wb") as file:
            file.writelines(parts)
    except OSError as error:
        return _without_files(error)
    return {"status": "ok"}
