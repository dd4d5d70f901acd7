"""A worker that speaks the protocol itself, without the helper, for tests to break in each way."""

import base64
import io
import json
import sys
from typing import Any

import numpy as np

GREETING = {
    "protocol": 1,
    "name": "numpy-example",
    "version": "1.0",
    "transport": "inline",
    "capabilities": {
        "types": [
            {"x": "f32", "w": "f32", "y": "f32", "passes": ["forward", "fused"]},
            {"x": "s8", "w": "s8", "y": "s8", "passes": ["fused"]},
        ],
        "min_spatial_rank": 2,
        "max_spatial_rank": 2,
        "layouts": ["channels-last"],
        "features": ["feature-groups", "stride", "padding", "scale", "channel-scale"],
        "activations": ["relu"],
    },
    "contract": {"rounding": "nearest-even"},
}


def convolve(conv: dict[str, Any], x: np.ndarray, w: np.ndarray) -> np.ndarray:
    """x is [N, H, W, C] and w is [K, R, S, C / groups]. Call your own kernel here."""
    groups = conv["feature_groups"]
    x = np.pad(x, [(0, 0), *zip(conv["padding_low"], conv["padding_high"], strict=True), (0, 0)])
    x = x.reshape(*x.shape[:3], groups, -1).astype(np.float64)
    w = w.reshape(groups, -1, *w.shape[1:]).astype(np.float64)
    windows = np.lib.stride_tricks.sliding_window_view(x, w.shape[2:4], axis=(1, 2))
    windows = windows[:, :: conv["stride"][0], :: conv["stride"][1]]
    return np.einsum("nhwgcrs,gkrsc->nhwgk", windows, w).reshape(conv["result"]["shape"])


def compute(conv: dict[str, Any], tensors: dict[str, np.ndarray]) -> np.ndarray:
    y = convolve(conv, tensors["x"], tensors["w"])
    if conv["pass"] == "fused":
        y = y * tensors.get("channel_scale", conv["scale"]) + tensors["bias"]
    if conv["activation"] == "relu":
        y = np.maximum(y, 0)
    if conv["result"]["type"] == "s8":
        return np.clip(np.rint(y), -128, 127).astype(np.int8)
    return y.astype(np.float32)


def answer(request: dict[str, Any]) -> dict[str, Any]:
    conv = request["convolution"]
    tensors = {
        operand["name"]: np.load(io.BytesIO(base64.b64decode(data)))
        for operand, data in zip(conv["operands"], request["input_data"], strict=True)
    }
    file = io.BytesIO()
    np.save(file, compute(conv, tensors))
    return {"status": "ok", "output_data": base64.b64encode(file.getvalue()).decode()}


def main() -> None:
    np.seterr(all="ignore")  # NaN and infinity are among the test data.
    print(json.dumps(GREETING), flush=True)
    for line in sys.stdin:
        request = json.loads(line)
        try:
            reply = answer(request)
        except Exception as error:
            reply = {"status": "error", "message": repr(error)}
        print(json.dumps({"id": request["id"], **reply}), flush=True)


if __name__ == "__main__":
    main()
