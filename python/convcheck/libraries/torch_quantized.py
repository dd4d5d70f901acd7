"""PyTorch's quantized convolutions, on each of its engines."""

from collections.abc import Sequence

from convcheck.conv import Conv, types
from convcheck.libraries.library import (
    QUANTIZED_TERMS,
    TRANSPOSED_WINDOW,
    WINDOW,
    Contract,
    crops_of,
    function,
    has_dilated_input,
    saturates_pairs,
    transposed_kernel,
)

ENGINES = ("x86", "fbgemm", "onednn", "qnnpack")

TERMS = [*QUANTIZED_TERMS, "kernel-zero-point", "constant-kernel", "dynamic-shapes"]
FORWARD = [*WINDOW, *TERMS, "channel-zero-points"]
TRANSPOSED = [*TRANSPOSED_WINDOW, "feature-groups", "kernel-dilation", *TERMS]
TRANSPOSED.remove("channel-scale")

# The bias is given as floats. QNNPACK rounds it to s32, so only it gets an integer bias.
CAPABILITIES = [
    {
        "types": [types("u8", "s8", "u8", passes=["fused"])],
        "min_spatial_rank": 1,
        "max_spatial_rank": 3,
        "features": [*features, *bias],
        "activations": activations,
    }
    for features, activations in ((FORWARD, ["relu"]), (TRANSPOSED, []))
    for bias in (["optional-bias"], ["integer-bias", "no-float-bias"])
]


def variants(conv: Conv, engines: Sequence[str]) -> dict[str, Contract]:
    symmetric = conv.zero_points["w"] == 0 and "w_zero_points" not in conv.shapes
    takes = dict.fromkeys(ENGINES, "integer_bias" not in conv.shapes)
    takes["onednn"] &= symmetric
    takes["qnnpack"] = "bias" not in conv.shapes
    if has_dilated_input(conv):
        takes["onednn"] &= not any(transposed_window(conv)[1])  # It refuses output padding.
        takes["qnnpack"] &= conv.rank < 3  # ConvTranspose3d's manual names only FBGEMM.
    offered = {f"quantized/{e}": contract(e) for e in ENGINES if takes[e] and e in engines}
    # What torch.compile calls. It fuses no activation in 3-d.
    packs = not has_dilated_input(conv) and (conv.rank < 3 or conv.activation == "none")
    if "quantized/onednn" in offered and packs:
        offered["quantized/onednn/packed"] = contract("onednn")
    return offered


def contract(engine: str) -> Contract:
    if engine == "qnnpack":
        return {}
    # torch.ao.quantization asks for `reduce_range` on FBGEMM, and on oneDNN without VNNI.
    saturates = engine != "onednn" or saturates_pairs("ONEDNN_MAX_CPU_ISA")
    return {"flags": ["saturating-pairs"] * saturates, "rounding": "nearest-any-tie"}


def transposed_window(conv: Conv) -> tuple[list[int], list[int], str]:
    """Its padding, which is equal at both ends; its output padding; and the case's part of it."""
    paddings, extras, slices = [], [], []
    for (low, high), stride in zip(crops_of(conv), conv.input_dilation, strict=True):
        padding = min(low, high + stride - 1)
        paddings.append(padding)
        extras.append(max(padding - high, 0))
        slices.append(f"{low - padding or ''}:{min(padding - high, 0) or ''}")
    return paddings, extras, f"[..., {', '.join(slices)}]" if set(slices) != {":"} else ""


def source(conv: Conv) -> str:
    """The weights are packed once, as a model's are, and serve each run."""
    features, zero = conv.shapes["w"][0], conv.zero_points
    scale = (
        "channel_scale" if "channel_scale" in conv.shapes else f"np.full({features}, {conv.scale})"
    )
    zeros = (
        "w_zero_points" if "w_zero_points" in conv.shapes else f"np.full({features}, {zero['w']})"
    )
    bias = "torch.tensor(bias)" if "bias" in conv.shapes else "None"
    if "integer_bias" in conv.shapes:
        if conv.operands and abs(conv.operands["integer_bias"].astype(int)).max() > 2**21:
            raise NotImplementedError("an integer bias that does not survive its way through f32")
        bias = f"torch.tensor(integer_bias * {scale}).float()"
    x = "torch.tensor(x)"
    if has_dilated_input(conv):
        op, w = "conv_transpose", f"torch.tensor({transposed_kernel(conv)}).flatten(0, 1)"
        padding, extra, part = transposed_window(conv)
        window = f"{conv.input_dilation}, {padding}, {extra}, {conv.dilation}, {conv.groups}"
    else:
        op, w, part = "conv", "torch.tensor(w)", ""
        padding = [min(pair) for pair in conv.padding_pairs]
        window = f"{conv.stride}, {padding}, {conv.dilation}, {conv.groups}"
        if conv.padding_low != conv.padding_high:  # That is declared for transposed layers' sake.
            rest = [(max(low - high, 0), max(high - low, 0)) for low, high in conv.padding_pairs]
            x = f"torch.tensor(np.pad(x, {[(0, 0), (0, 0), *rest]}, constant_values={zero['x']}))"
    _, engine, *packed = conv.variant.split("/")
    lines = [
        f'torch.backends.quantized.engine = "{engine}"',
        "torch.backends.mkldnn.enabled = True",
        "",
    ]
    if packed:
        relu = "relu" if conv.activation == "relu" else "none"
        shape = list(conv.shapes["x"])
        if conv.dynamic_shapes or conv.padding_low != conv.padding_high:
            shape = []
        lines += [
            f"scales, zeros = torch.tensor({scale}).float(), torch.tensor({zeros}).long()",
            "packed = torch.ops.onednn.qconv_prepack("
            f"torch.tensor(w), scales, 1.0, {zero['x']}, {window}, {shape or None})",
        ]
        body = [
            f"x = {x}.movedim(1, -1).contiguous().movedim(-1, 1)",
            f"operands = x, 1.0, {zero['x']}, packed, scales, zeros, {bias}",
            "return torch.ops.onednn.qconv_pointwise("
            f'*operands, {window}, 1.0, {zero["y"]}, None, "{relu}", [], None).numpy()',
        ]
    else:
        kernel = f"per_tensor_quantized_tensor({w}, {conv.scale}, {zero['w']})"
        if {"channel_scale", "w_zero_points"} & set(conv.shapes):
            lines.append(
                f"scales, zeros = torch.tensor({scale}).double(), torch.tensor({zeros}).long()"
            )
            kernel = "per_channel_quantized_tensor(torch.tensor(w), scales, zeros, 0)"
        op = f"torch.ops.quantized.{op}{conv.rank}d"
        lines += [
            f"kernel = torch._make_{kernel}",
            f"packed = {op}_prepack(kernel, {bias}, {window})",
        ]
        relu = "_relu" * (conv.activation == "relu")
        body = [
            f"x = torch._make_per_tensor_quantized_tensor({x}, 1.0, {zero['x']})",
            f"return {op}{relu}(x, packed, 1.0, {zero['y']}).int_repr().numpy(){part}",
        ]
    return "\n".join([*lines, "\n", function(["x"], body)])
