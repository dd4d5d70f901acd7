"""The exported cuDNN program. It plans with the real library, and runs on the double of the device.

CTest adds this file only where the cuDNN plugin is built.
"""

import re
import signal
from pathlib import Path

import pytest
from conftest import BUILD, SANITIZED, SOURCE, execute, run
from test_export import CONV, call, case, exported, fused

# The programs' device calls go to the double. Each is a namespace, which the argument chooses.
HARNESS = """
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>
#include <cmath>
#include <cstring>
#include "tests/gpu/double_device.h"
extern "C" int __lsan_is_turned_off() { return 1; }  // They run once, and free nothing.
convcheck::gpu::DeviceCalls calls;
#define cudaGetDeviceCount calls.get_device_count
#define cudaMalloc calls.allocate
#define cudaFree calls.release
#define cudaMemcpy calls.copy
#define cudaDeviceSynchronize calls.synchronize
#define cudnnCreate calls.create_handle
#define cudnnBackendExecute calls.execute
#define cudnnGetConvolutionForwardWorkspaceSize calls.forward_workspace
#define cudnnGetConvolutionBackwardDataWorkspaceSize calls.backward_data_workspace
#define cudnnGetConvolutionBackwardFilterWorkspaceSize calls.backward_filter_workspace
#define cudnnConvolutionForward calls.forward
#define cudnnConvolutionBackwardData calls.backward_data
#define cudnnConvolutionBackwardFilter calls.backward_filter
#define cudnnConvolutionBiasActivationForward calls.fused
%s
int main(int, char** argv) {
  calls = convcheck::gpu::StartDouble(convcheck::gpu::Fault(std::atoi(argv[2])));
  int (*programs[])() = {%s};
  return programs[std::atoi(argv[1])]();
}
"""
OVERRUN = 1
WATCHED = ["SetAttribute", "GetAttribute", "Finalize", "DestroyDescriptor"]

Y = "f32[2,5,5,6]"
FORWARD = [line.format("f32", "f32", "f32") for line in CONV]


def splat(name, value):
    return [
        f"{name}0 = f32[] constant({value})",
        f"{name} = {Y} broadcast({name}0), dimensions={{}}",
    ]


SILU = [*FORWARD, "s = logistic(c)", "r = multiply(c, s)"]
PRELU_AND_CLIP = [
    *FORWARD,
    "a = f32[6] parameter(2)",
    f"slope = {Y} broadcast(a), dimensions={{3}}",
    *splat("zero", 0),
    "positive = compare(c, zero), direction=GT",
    "product = multiply(c, slope)",
    "p = select(positive, c, product)",
    *splat("low", -300),
    *splat("high", 500),
    "r = clamp(low, p, high)",
]
FLOAT8 = [
    *(line.format("f8e4m3fn", "f8e5m2", "f32") for line in CONV),
    *splat("scale", 0.25),
    "scaled = multiply(c, scale)",
    *splat("low", -448),
    *splat("high", 448),
    "clamped = clamp(low, scaled, high)",
    "r = f8e4m3fn[2,5,5,6] convert(clamped)",
]
BACKWARD = "conditions: backward-passes"
TRANSPOSED_BIAS = [
    "x = f32[2,4,3] parameter(0)",
    "w = f32[5,3,3] parameter(1)",
    "b = f32[5] parameter(2)",
    "c = f32[2,9,5] convolution(x, w), window={size=3 pad=2_2 lhs_dilate=2},"
    " dim_labels=b0f_o0i->b0f",
    "bias = f32[2,9,5] broadcast(b), dimensions={2}",
    "r = add(c, bias)",
]


def compile_program(source, *extra):
    cache = dict(re.findall(r"^(\w+):\w+=(.*)", (BUILD / "CMakeCache.txt").read_text(), re.M))
    libraries = [cache["CUDNN_LIBRARY"], cache["CUDA_CUDART"]]
    includes = [cache["CUDNN_INCLUDE_DIR"], Path(cache["CUDAToolkit_BIN_DIR"]).parent / "include"]
    execute(
        *[cache["CMAKE_CXX_COMPILER"], "-std=c++17", "-Wall", "-Werror", source, *extra],
        *(f"-isystem{folder}" for folder in includes),
        *libraries,
        *(["-fsanitize=address,undefined"] if SANITIZED else []),
        *(f"-Wl,-rpath,{Path(library).parent}" for library in libraries),
        *["-o", "program"],
    )


def compile_on_double(programs):
    spaces = "".join(f"namespace p{i} {{\n{text}}}\n" for i, text in enumerate(programs))
    mains = ", ".join(f"p{i}::main" for i in range(len(programs)))
    Path("all.cc").write_text(HARNESS % (spaces, mains))
    compile_program(
        *["all.cc", "-std=c++20", f"-I{SOURCE}", f"-I{SOURCE}/backends/include"],
        *[BUILD / "tests/gpu/libconvcheck_gpu_double.a", BUILD / "gpu/libconvcheck_gpu.a"],
        *(f"-Wl,--wrap=cudnnBackend{name}" for name in WATCHED),
    )


def test_it_reproduces_the_planners_crash(monkeypatch):
    if not re.search(r"9\.(19|29)\.", run("backends", "--backend", "cudnn-plan")):
        pytest.skip("the crash is known in cuDNN 9.19 and 9.29")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    crash = SOURCE / "corpus/cudnn/int8x4-planner-sigfpe.hlo"
    for flags in ([], ["--variant", "x4:eng0"]):
        Path("crash.cc").write_text(exported(crash, "cudnn", *flags))
        compile_program("crash.cc")
        execute("./program", code=-signal.SIGFPE)


def test_it_runs_each_pass_and_api_and_notices_faults():
    to_x = call("BackwardInput", ("x", "f16"), {"y": "f16", "w": "f16"})
    to_w = call("BackwardFilter", ("w", "f64"), {"x": "f64", "y": "f64"})
    blocks = [
        "x = s8[2,8,300] parameter(0)",
        "w = s8[4,8,3] parameter(1)",
        "y = s32[2,4,298] convolution(x, w), window={size=3}, dim_labels=bf0_oi0->bf0",
    ]
    listed = run("backends", case(*FORWARD), "--backend", "cudnn-plan")
    with_knobs = re.search(r"eng\d+:k\S+", listed)[0]
    programs = []
    for lines, variant, data in [
        (FORWARD, with_knobs, "integers"),
        (to_x, "eng0", "special"),
        (to_w, "legacy:algo1:default", "normal"),
        (fused("f32", "f32", 0.5, "kRelu"), "eng0", "normal"),
        (fused("f32", "f32", 0.5, "kRelu"), "legacy:precomp_gemm:fma", "integers"),
        (blocks, "x4:eng0", "integers"),
        (FORWARD, "", "integers"),
        (SILU, "generic:eng0", "normal"),
        (SILU, "unfused:eng0", "integers"),
        (PRELU_AND_CLIP, "generic:eng0", "integers"),
        (FLOAT8, "generic:eng0", "integers"),
        (TRANSPOSED_BIAS, "generic:eng0", "integers"),
        (fused("f32", "f32", 0.5, "kLeakyRelu"), "generic:eng0", "integers"),
    ]:
        notes = ["backend: cudnn", f"variant: {variant}", *[BACKWARD] * (lines is TRANSPOSED_BIAS)]
        case(*lines, notes=notes, data=f"{data} seed=1 limit=50 thinning=1")
        output = Path(f"{len(programs)}.cc")
        run("export", "m.hlo", "--format", "cudnn", "--output", output)
        programs.append(output.read_text())
    assert "Knob(" in programs[0] and "Read(" in programs[5]
    assert "SWISH" in programs[7] and "SWISH" not in programs[8]
    assert "BINARY_SELECT" in programs[9] and "POINTWISE_MIN" in programs[9]
    assert "FP8_E5M2" in programs[10] and "Fp8<__NV_E4M3>*" in programs[10]
    assert "BACKWARD_DATA" in programs[11] and "{sums, bias}" in programs[11]
    # A library that ignores the padding.
    programs.append(
        programs[0]
        .replace("PRE_PADDINGS, {1, 0}", "PRE_PADDINGS, {0, 0}")
        .replace("POST_PADDINGS, {1, 0}", "POST_PADDINGS, {2, 0}")
    )
    compile_on_double(programs)
    for index in range(len(programs) - 1):
        assert "\nOK" in execute("./program", index, 0)
    assert "of 300 elements are wrong" in execute("./program", len(programs) - 1, 0, code=1)
    assert "memory around y was overwritten" in execute("./program", 0, OVERRUN, code=1)


@pytest.mark.parametrize(
    "lines, notes, message",
    [
        (TRANSPOSED_BIAS, [BACKWARD], "the bias of a transposed convolution"),
        (FORWARD, ["conditions: cropped-view"], "recorded with strided views"),
        (FORWARD, ["conditions: after-other-data"], "an earlier run of the same plan"),
    ],
)
def test_it_refuses_a_failure_whose_call_it_cannot_write(lines, notes, message):
    case(*lines, notes=["backend: cudnn", "variant: eng0", "outcome: crash", *notes])
    assert message in run("export", "m.hlo", "--format", "cudnn", code=2)
