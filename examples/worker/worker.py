"""A whole convcheck worker on NumPy: f32 and quantized int8 in two dimensions, channels last.

Its tensors travel inside the messages, so it may run wherever the package convcheck can be
imported: --backend 'exec:ssh board python3 worker.py'.
"""

import numpy as np
from convcheck import worker


def compute(conv: worker.Conv) -> np.ndarray:
    """x is [N, H, W, C] and w is [K, R, S, C / groups]. Call your own kernel here."""
    x = np.pad(conv.x.astype(float), [(0, 0), *conv.padding_pairs, (0, 0)])
    x = x.reshape(*x.shape[:3], conv.groups, -1)
    w = conv.w.astype(float).reshape(conv.groups, -1, *conv.w.shape[1:])
    windows = np.lib.stride_tricks.sliding_window_view(x, w.shape[2:4], axis=(1, 2))
    windows = windows[:, :: conv.stride[0], :: conv.stride[1]]
    y = np.einsum("nhwgcrs,gkrsc->nhwgk", windows, w).reshape(conv.result_shape)
    if conv.direction == "fused":
        y = y * conv.operands.get("channel_scale", conv.scale) + conv.bias
    if conv.activation == "relu":
        y = np.maximum(y, 0)
    if conv.result_type == "s8":
        y = np.clip(np.rint(y), -128, 127)
    return y.astype(conv.result_dtype)


worker.serve(
    compute,
    name="numpy-example",
    version="1.0",
    transport="inline",
    types=[worker.types("f32", passes=["forward", "fused"]), worker.types("s8", passes=["fused"])],
    layouts=["channels-last"],
    features=["feature-groups", "stride", "padding", "scale", "channel-scale"],
    activations=["relu"],
)
