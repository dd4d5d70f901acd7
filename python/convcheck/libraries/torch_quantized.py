"""PyTorch's quantized convolutions, on each of its engines."""

from collections.abc import Sequence

from convcheck.conv import Conv, types
from convcheck.libraries.library import QUANTIZED_TERMS, WINDOW, Contract, function, saturates_pairs

ENGINES = ("x86", "fbgemm", "onednn", "qnnpack")

# The bias is given as floats. QNNPACK rounds it to s32, so only it gets an integer bias.
CAPABILITIES = [
    {
        "types": [types("u8", "s8", "u8", passes=["fused"])],
        "min_spatial_rank": 1,
        "max_spatial_rank": 3,
        "features": [*WINDOW, *QUANTIZED_TERMS, "kernel-zero-point", "channel-zero-points", *bias],
        "activations": ["relu"],
    }
    for bias in (["optional-bias"], ["integer-bias", "no-float-bias"])
]


def variants(conv: Conv, engines: Sequence[str]) -> dict[str, Contract]:
    symmetric = conv.zero_points["w"] == 0 and "w_zero_points" not in conv.shapes
    takes = dict.fromkeys(ENGINES, "integer_bias" not in conv.shapes)
    takes["onednn"] &= symmetric
    takes["qnnpack"] = "bias" not in conv.shapes
    return {f"quantized/{e}": contract(e) for e in ENGINES if takes[e] and e in engines}


def contract(engine: str) -> Contract:
    if engine == "qnnpack":
        return {}
    # torch.ao.quantization asks for `reduce_range` on FBGEMM, and on oneDNN without VNNI.
    saturates = engine != "onednn" or saturates_pairs("ONEDNN_MAX_CPU_ISA")
    return {"flags": ["saturating-pairs"] * saturates, "rounding": "nearest-any-tie"}


def source(conv: Conv) -> str:
    features, zero = conv.shapes["w"][0], conv.zero_points
    scale = (
        "channel_scale" if "channel_scale" in conv.shapes else f"np.full({features}, {conv.scale})"
    )
    lines = [
        f'torch.backends.quantized.engine = "{conv.variant.split("/")[1]}"',
        "torch.backends.mkldnn.enabled = True",
        f"x = torch._make_per_tensor_quantized_tensor(torch.tensor(x), 1.0, {zero['x']})",
    ]
    if {"channel_scale", "w_zero_points"} & set(conv.shapes):
        zeros = (
            "w_zero_points"
            if "w_zero_points" in conv.shapes
            else f"np.full({features}, {zero['w']})"
        )
        lines.append(
            f"scales, zeros = torch.tensor({scale}).double(), torch.tensor({zeros}).long()"
        )
        lines.append(
            "w = torch._make_per_channel_quantized_tensor(torch.tensor(w), scales, zeros, 0)"
        )
    else:
        lines.append(
            f"w = torch._make_per_tensor_quantized_tensor(torch.tensor(w), {conv.scale}, "
            f"{zero['w']})"
        )
    bias = "torch.tensor(bias)" if "bias" in conv.shapes else "None"
    if "integer_bias" in conv.shapes:
        if conv.operands and abs(conv.operands["integer_bias"].astype(int)).max() > 2**21:
            raise NotImplementedError("an integer bias that does not survive its way through f32")
        bias = f"torch.tensor(integer_bias * {scale}).float()"
    op = f"torch.ops.quantized.conv{conv.rank}d"
    window = f"{conv.stride}, {conv.padding}, {conv.dilation}, {conv.groups}"
    relu = "_relu" * (conv.activation == "relu")
    lines += [
        f"packed = {op}_prepack(w, {bias}, {window})",
        f"return {op}{relu}(x, packed, 1.0, {zero['y']}).int_repr().numpy()",
    ]
    return function(conv.operand_names, lines)
