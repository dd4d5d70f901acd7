"""python -m convcheck.models [--size NAME=N]... MODEL: prints its layers, as layers.py has them."""

import argparse
import json
import sys
import zipfile
from collections.abc import Iterator
from typing import Any

from convcheck.models import torch_archive
from convcheck.models.graph import Graph, Refusal, Sizes
from convcheck.models.layers import describe


def read(path: str, sizes: Sizes) -> list[Graph]:
    with open(path, "rb") as file:
        is_zip = file.read(4) == b"PK\x03\x04"
    if is_zip or path.lower().endswith(".pt2"):
        # It stays open, as a constant is read only when a layer needs it.
        return torch_archive.read(zipfile.ZipFile(path), sizes)
    try:
        from convcheck.models import onnx_model
    except ImportError as error:
        raise Refusal(
            f"reading ONNX needs a Python package ({error}): run 'pip install onnx', or name "
            "a Python that has it in CONVCHECK_PYTHON"
        ) from error
    return onnx_model.read(path, sizes)


def lines(path: str, sizes: Sizes) -> Iterator[dict[str, Any]]:
    try:
        yield from describe(read(path, sizes))
    except Refusal as refusal:
        yield {"problem": str(refusal)}
        sizes.used.update(sizes.given)
    except Exception as error:  # A damaged file may fail anywhere in its library's parser.
        yield {"problem": f"the model is damaged or cut off ({type(error).__name__}: {error})"}
        sizes.used.update(sizes.given)
    yield from ({"used_size": name} for name in sorted(sizes.used))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m convcheck.models", description=__doc__)
    parser.add_argument("--size", action="append", default=[], metavar="NAME=N")
    parser.add_argument("model")
    arguments = parser.parse_args()
    given = {name: int(size) for name, _, size in (s.rpartition("=") for s in arguments.size)}
    for line in lines(arguments.model, Sizes(given)):
        # A name may hold half of a surrogate pair, which is no JSON.
        sys.stdout.buffer.write(
            json.dumps(line, ensure_ascii=False).encode(errors="replace") + b"\n"
        )


if __name__ == "__main__":
    main()
