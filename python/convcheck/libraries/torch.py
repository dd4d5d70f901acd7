"""PyTorch's eager convolutions, and the fused ones that torch.compile calls."""

import sys
from typing import Any

from convcheck.conv import Conv, PostOp, types
from convcheck.libraries.library import GPU_CONTRACT, THREADS, Contract, Library, cpu_name, function

PRELUDE = f"""\
import ml_dtypes
import numpy as np
import torch
import torch.nn.functional as F

torch.set_num_threads({THREADS})
"""

# The post-ops as expressions of `v`, `operand` and their constants.
EAGER = {
    "scale": "v * {0}",
    "bias": "v + {operand}",
    "add": "v + {operand}",
    "multiply": "v * {operand}",
    "side-input": "torch.add(v, {operand}, alpha={0})",
    "relu": "F.relu(v)",
    "relu6": "F.relu6(v)",
    "elu": "F.elu(v)",
    "leaky-relu": "F.leaky_relu(v, {0})",
    "tanh": "torch.tanh(v)",
    "sigmoid": "torch.sigmoid(v)",
}
# The arguments attr, scalars and algorithm of oneDNN's fused convolutions.
FUSED = {
    "none": '"none", [], None',
    "relu": '"relu", [], None',
    "relu6": '"hardtanh", [0.0, 6.0], None',
    "leaky-relu": '"leaky_relu", [{0}], None',
    "tanh": '"tanh", [], None',
    "sigmoid": '"sigmoid", [], None',
}

# NNPACK's README: Winograd with tiles of 6, or FFT.
TRANSFORM: Contract = {"transform_gain": 509}
# oneDNN's manual leaves NaN inputs to the caller, and defines ReLU as a slope of 0.
ONEDNN: Contract = {"flags": ["may-lose-nan", "loose-relu"]}


def split_bias(conv: Conv) -> tuple[str, list[PostOp]]:
    """The convolution's own bias, and the post-ops that follow."""
    ops = conv.post_ops
    return ("bias", ops[1:]) if ops and ops[0].kind == "bias" else ("None", ops)


class Torch(Library):
    packages = "torch ml_dtypes"
    prelude = PRELUDE
    environment = (
        "ATEN_CPU_CAPABILITY",
        "FBGEMM_ENABLE_INSTRUCTIONS",
        "MKL_ENABLE_INSTRUCTIONS",
        "NVIDIA_TF32_OVERRIDE",
        "ONEDNN_DEFAULT_FPMATH_MODE",
        "ONEDNN_MAX_CPU_ISA",
    )
    capabilities = {
        "types": [
            types(name, passes=["forward", "backward-input", "backward-filter", "fused"])
            for name in ("f16", "bf16", "f32", "f64")
        ],
        "min_spatial_rank": 1,
        "max_spatial_rank": 3,
        "features": ["feature-groups", "stride", "padding", "kernel-dilation", "side-input"],
        "activations": ["relu", "relu6", "elu", "leaky-relu", "tanh", "sigmoid"],
    }
    TEMP = {
        "onednn/nchw": {},
        "onednn/nhwc": {},
        "native/nchw": {},
        "native/nhwc": {},
        "onednn/nchw/transposed": {},
        "onednn/nhwc/transposed": {},
        "native/nchw/transposed": {},
        "native/nhwc/transposed": {},
        "onednn/nhwc/fused": ONEDNN,
        "onednn/nchw/fused": ONEDNN,
        "nnpack/nchw": TRANSFORM,
    }

    def identify(self, names: dict[str, Any]) -> tuple[str, str]:
        torch = names["torch"]
        version = torch.__version__.split("+")[0]
        if self.gpu is None:
            return version, cpu_name()
        if self.gpu >= torch.cuda.device_count():
            sys.exit(f"PyTorch {torch.__version__} has no GPU {self.gpu}")
        return version, torch.cuda.get_device_name(self.gpu)

    def variants(self, conv: Conv) -> dict[str, Contract]:
        engines: dict[str, Contract] = {"onednn": {}, "native": {}}
        if self.gpu is not None:
            engines = {"cudnn": GPU_CONTRACT, "native": GPU_CONTRACT}
            if conv.result_type == "f32" and not conv.highest_precision:
                # "Numerical accuracy": by default a convolution may use TF32.
                engines = {"cudnn-tf32": {**GPU_CONTRACT, "operand_type": "tf32"}, **engines}
        variants = {}
        for engine, contract in engines.items():
            for layout in ("nchw", "nhwc"):
                variants[f"{engine}/{layout}"] = contract
                if conv.direction == "backward-input":
                    variants[f"{engine}/{layout}/transposed"] = contract
                if self.fused_call(engine, conv):
                    variants[f"{engine}/{layout}/fused"] = contract or ONEDNN
        if self.gpu is None and self.reaches_nnpack(conv):
            variants["nnpack/nchw"] = TRANSFORM
        return variants

    @staticmethod
    def reaches_nnpack(conv: Conv) -> bool:
        return (
            conv.direction in ("forward", "fused")
            and conv.result_type == "f32"
            and conv.rank < 3
            and conv.shapes["x"][0] >= 16
            and max(conv.dilation) == 1
            and max(conv.spatial_sizes("w")) <= 16
            and not conv.highest_precision
        )

    @staticmethod
    def fused_call(engine: str, conv: Conv) -> str | None:
        bias, ops = split_bias(conv)
        side = ops.pop(0) if ops and ops[0].kind == "side-input" else None
        (kind, _, constants), *rest = ops or [PostOp("none")]
        if conv.direction != "fused" or conv.rank == 1 or rest:
            return None
        if engine.startswith("cudnn") and kind == "relu" and conv.result_type in ("f16", "f32"):
            window = f"{conv.stride}, {conv.padding}, {conv.dilation}, {conv.groups}"
            if side:
                return f"torch.cudnn_convolution_add_relu(x, w, side, {side.constants[0]}, {bias}, {window})"
            return f"torch.cudnn_convolution_relu(x, w, {bias}, {window})"
        if engine != "onednn" or kind not in FUSED or conv.result_type != "f32":
            return None
        window = f"{conv.padding}, {conv.stride}, {conv.dilation}, {conv.groups}"
        activation = FUSED[kind].format(*constants)
        if not side:
            return f"torch.ops.mkldnn._convolution_pointwise(x, w, {bias}, {window}, {activation})"
        if side.constants != (1,) or kind not in ("none", "relu"):
            return None
        return (
            f"torch.ops.mkldnn._convolution_pointwise.binary(x, side, w, {bias}, {window}, "
            f'"add", None, {activation})'
        )

    def source(self, conv: Conv) -> str:
        engine, layout, *form = conv.variant.split("/")
        if self.gpu is None:
            lines = [
                f"torch.backends.mkldnn.enabled = {engine == 'onednn'}",
                f"torch.backends.nnpack.set_flags({engine != 'native'})",
            ]
        else:
            lines = [
                f"torch.backends.cudnn.enabled = {engine != 'native'}",
                f"torch.backends.cudnn.allow_tf32 = {engine == 'cudnn-tf32'}",
            ]
        lines += [f"{name} = {self.tensor(conv, name, layout)}" for name in conv.operand_names]
        if form == ["fused"]:
            lines.append(f"v = {self.fused_call(engine, conv)}")
        else:
            lines += self.eager(conv, transposed=bool(form))
        result = "v" if self.gpu is None else "v.cpu()"
        if conv.result_type == "bf16":
            lines.append(f"return {result}.view(torch.int16).numpy().view(ml_dtypes.bfloat16)")
        else:
            lines.append(f"return {result}.numpy()")
        return function(conv.operand_names, lines)

    def tensor(self, conv: Conv, name: str, layout: str) -> str:
        text = f"torch.tensor({name})"
        if conv.types[name] == "bf16":
            text = f"torch.tensor({name}.view(np.int16)).view(torch.bfloat16)"
        if self.gpu is not None:
            text += f".cuda({self.gpu})"
        if layout == "nchw" or len(conv.shapes[name]) == 1:
            return text
        if conv.rank == 1:
            return f"{text}.mT.contiguous().mT"
        return f"{text}.to(memory_format=torch.channels_last{'_3d' * (conv.rank == 3)})"

    @staticmethod
    def eager(conv: Conv, transposed: bool) -> list[str]:
        bias, ops = split_bias(conv)
        window = f"stride={conv.stride}, padding={conv.padding}, dilation={conv.dilation}, groups={conv.groups}"
        if transposed:
            call = (
                f"F.conv_transpose{conv.rank}d(y, w, {bias}, output_padding={conv.output_padding}, "
            )
        elif conv.direction == "backward-input":
            call = f"torch.nn.grad.conv{conv.rank}d_input({conv.result_shape}, w, y, "
        elif conv.direction == "backward-filter":
            call = f"torch.nn.grad.conv{conv.rank}d_weight(x, {conv.result_shape}, y, "
        else:
            call = f"F.conv{conv.rank}d(x, w, {bias}, "
        lines = [f"v = {call}{window})"]
        for kind, operand, constants in ops:
            if operand and len(conv.shapes[operand]) == 1:
                operand += f".reshape({conv.broadcast_shape(operand)})"
            lines.append(f"v = {EAGER[kind].format(*constants, operand=operand)}")
        return lines

    def reason_to_decline(self, error: Exception) -> str | None:
        return "out of device memory" if type(error).__name__ == "OutOfMemoryError" else None


LIBRARY = Torch
