"""model_zoo.py FOLDER [NAME]...: writes well-known models with random weights, in both formats.

NAME.json has the activation of each convolution, as PyTorch's autograd graph shows them.
"""

import json
import os
import re
import sys
import warnings
from collections import Counter, defaultdict
from pathlib import Path

import torch
from torch import nn
from torchvision import models

ACTIVATIONS = {
    "Relu": "relu",
    "Silu": "silu",
    "Gelu": "gelu",
    "Sigmoid": "sigmoid",
    "Hardswish": "hard-swish",
    "Hardsigmoid": "hard-sigmoid",
}


class WhisperFrontEnd(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv1 = nn.Conv1d(80, 384, 3, padding=1)
        self.conv2 = nn.Conv1d(384, 384, 3, stride=2, padding=1)

    def forward(self, x):
        return nn.functional.gelu(self.conv2(nn.functional.gelu(self.conv1(x)))).permute(0, 2, 1)


def twice(inputs, outputs):
    layers = []
    for features in (inputs, outputs):
        conv = nn.Conv2d(features, outputs, 3, padding=1, bias=False)
        layers += [conv, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]
    return nn.Sequential(*layers)


class UNet(nn.Module):
    def __init__(self, widths=(16, 32, 64, 128, 256)):
        super().__init__()
        self.down = nn.ModuleList(map(twice, (3, *widths), widths))
        self.up = nn.ModuleList(nn.ConvTranspose2d(2 * w, w, 2, 2) for w in widths[-2::-1])
        self.merge = nn.ModuleList(twice(2 * w, w) for w in widths[-2::-1])
        self.head = nn.Conv2d(widths[0], 2, 1)

    def forward(self, x):
        skips = []
        for block in self.down:
            skips.append(block(nn.functional.max_pool2d(skips[-1], 2) if skips else x))
        x = skips.pop()
        for up, merge in zip(self.up, self.merge, strict=True):
            x = merge(torch.cat([skips.pop(), up(x)], 1))
        return self.head(x)


IMAGE = (1, 3, 224, 224)
MODELS = {
    "resnet50": (models.resnet50, IMAGE),
    "mobilenet_v3": (models.mobilenet_v3_large, IMAGE),
    "efficientnet": (models.efficientnet_b0, IMAGE),
    "convnext": (models.convnext_tiny, IMAGE),
    "vit": (lambda: models.VisionTransformer(224, 16, 2, 3, 192, 768), IMAGE),
    "whisper": (WhisperFrontEnd, (1, 80, 3000)),
    "unet": (UNet, (1, 3, 128, 128)),
    "quantized": (models.resnet18, IMAGE),
}


def activations(output):
    """Follows each convolution through its only users: a batch norm, and a residual add."""
    users, waiting = defaultdict(list), [output.grad_fn]
    while waiting:
        node = waiting.pop()
        for earlier in filter(None, (function for function, _ in node.next_functions)):
            waiting += [earlier] * (earlier not in users)
            users[earlier].append(node)

    def kind(node):
        return re.sub(r"Backward\d*", "", node.name())

    found = []
    for node in [node for node in (output.grad_fn, *users) if kind(node) == "Convolution"]:
        passed = ("Convolution", "NativeBatchNorm", "Add")
        while len(users[node]) == 1 and kind(users[node][0]) in passed[1:]:
            node = users[node][0]
        found.append(ACTIVATIONS.get(kind(users[node][0]), "") if len(users[node]) == 1 else "")
    return Counter(found)


def quantize(path, example):
    """In both of ONNX's forms: QLinearConv, and pairs of quantize and dequantize."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    from onnxruntime import quantization

    class Calibration(quantization.CalibrationDataReader):
        def __init__(self):
            self.inputs = iter([{"x": example.numpy()}])

        def get_next(self):
            return next(self.inputs, None)

    for form in ("QDQ", "QOperator"):
        quantization.quantize_static(
            path,
            path.with_suffix(f".{form}.onnx"),
            Calibration(),
            quant_format=quantization.QuantFormat[form],
            activation_type=quantization.QuantType.QUInt8,
            per_channel=True,
        )
    path.unlink()


def write(folder, name):
    make, shape = MODELS[name]
    model, example = make().eval(), torch.randn(shape)
    for norm in (module for module in model.modules() if isinstance(module, nn.BatchNorm2d)):
        nn.init.normal_(norm.bias, std=0.1)  # The exporter would share biases that are equal.
    path = folder / f"{name}.onnx"
    torch.onnx.export(model, (example,), path, dynamo=False, input_names=["x"])
    if name == "quantized":
        quantize(path, example)
    else:
        torch.export.save(torch.export.export(model, (example,)), folder / f"{name}.pt2")
    counts = activations(model(example))
    modules = [module for module in model.modules() if isinstance(module, nn.modules.conv._ConvNd)]
    assert counts.total() == len(modules)
    (folder / f"{name}.json").write_text(json.dumps(counts))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    torch.manual_seed(0)
    torch.set_num_threads(1)
    Path(sys.argv[1]).mkdir(exist_ok=True)
    for name in sys.argv[2:] or MODELS:
        write(Path(sys.argv[1]), name)
