"""What the worker of a Python library keeps from one case for the next."""

import sys

import pytest
from conftest import BUILD, execute

# It computes one case with each of the plan numbers, and prints when a plan is made and freed.
LIBRARY = """
import gc, sys
import numpy as np
from convcheck.conv import Conv
from convcheck.libraries.library import Library
from convcheck.libraries.runner import Runner

gc.disable()
body, *plans = sys.argv[1:]

class Mine(Library):
    prelude = "class Plan:\\n def __init__(s): print('made')\\n def __del__(s): print('freed')\\n"
    def identify(self, names): return "", ""
    def variants(self, conv): return {}
    def source(self, conv): return f"plan = Plan()\\n\\ndef run(x, w):\\n    {body}\\n"

class Description(dict):
    def __missing__(self, key): return []
x, w, y = ({"name": name, "type": "f32", "shape": [1, 1]} for name in "xwy")
runner = Runner(Mine(None))
for plan in plans:
    conv = Conv(Description(operands=[x, w], result=y), "only")
    conv.plan, conv.operands = int(plan), {"x": np.ones(1), "w": np.ones(1)}
    try:
        runner.compute(conv)
    except ZeroDivisionError:
        pass
    print("answered")
"""


@pytest.mark.parametrize(
    "body, plans, events",
    [
        ("return x", "0 0", "made freed answered made freed answered"),
        ("return x", "1 1 0", "made answered answered freed made freed answered"),
        ("return 1 / 0", "1 1", "made freed answered made freed answered"),
    ],
)
def test_a_plan_is_freed_once_it_cannot_run_again(body, plans, events):
    command = sys.executable, "-B", "-u", "-c", LIBRARY, body, *plans.split()
    assert execute(*command, env={"PYTHONPATH": str(BUILD / "python")}).split() == events.split()


@pytest.mark.parametrize(
    "cause, status",
    [("bad combination", "device-lost"), ("could not append an elementwise post-op", "error")],
)
def test_openvinos_error_is_known_by_its_cause_and_may_cost_the_worker(cause, status):
    error = (
        "Exception from src/inference/src/cpp/infer_request.cpp:224:\n"
        "Exception from src/plugins/intel_cpu/src/node.cpp:824:\n"
        f"[CPU] GroupConvolution node with name 'Multiply_23' {cause}\n\n"
    )
    script = (
        "import sys; from convcheck.libraries.openvino import OpenVino\n"
        "print(*OpenVino(None).describe(RuntimeError(sys.argv[1])))"
    )
    command = sys.executable, "-B", "-c", script, error
    text = execute(*command, env={"PYTHONPATH": str(BUILD / "python")})
    assert text == f"{status} {cause}\n{error}\n"


@pytest.mark.parametrize(
    "preamble, kept",
    [
        (
            "Non-zero status code returned while running Conv node. Name:'' Status Message: ",
            "Conv node. ",
        ),
        (
            "Exception during initialization: /src/core/conv.cc:12 "
            "virtual Status Conv<T>::Compute(Context*) const [with T = float] ",
            "",
        ),
    ],
)
def test_onnx_runtimes_error_is_known_by_its_cause(preamble, kept):
    cause = "Input channels is not divisible by group."
    error = f"[ONNXRuntimeError] : 1 : FAIL : {preamble}{cause}"
    script = (
        "import sys; from convcheck.libraries.onnxruntime import OnnxRuntime\n"
        "print(*OnnxRuntime(None).describe(RuntimeError(sys.argv[1])))"
    )
    command = sys.executable, "-B", "-c", script, error
    text = execute(*command, env={"PYTHONPATH": str(BUILD / "python")})
    assert text == f"error {kept}{cause}\n{error}\n"
