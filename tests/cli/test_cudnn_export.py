"""The exported cuDNN program. It plans with the real library, and runs on the double of the device.

CTest adds this file only where the cuDNN plugin is built.
"""

import os
import re
import shlex
import signal
from pathlib import Path

import pytest
from conftest import BUILD, PROGRAM, SANITIZED, SOURCE, execute, run
from test_export import BIAS_GRADIENT, CONV, LOOSE, call, case, exported, fused

# The programs' device calls go to the double. Each is a namespace. The arguments choose the
# program and the double's fault, and then a download and the byte of it to change.
HARNESS = """
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>
#include <algorithm>
#include <cmath>
#include <cstring>
#include <string>
#include "tests/gpu/double_device.h"
extern "C" int __lsan_is_turned_off() { return 1; }  // They run once, and free nothing.
convcheck::gpu::DeviceCalls calls;
int download = 0, position = 0;
cudaError_t Copy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
  const cudaError_t error = calls.copy(to, from, bytes, kind);
  if (kind == cudaMemcpyDeviceToHost && --download == 0) ((char*)to)[position] ^= 1;
  return error;
}
template <typename... Arguments>
cudnnStatus_t CountReorder(Arguments... arguments) {
  std::puts("reordering");
  return calls.reorder(arguments...);
}
#define cudaGetDeviceCount calls.get_device_count
#define cudaMalloc calls.allocate
#define cudaFree calls.release
#define cudaMemcpy Copy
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
#define cudnnReorderFilterAndBias CountReorder
#define cudnnAddTensor calls.add_tensor
#define cudnnConvolutionBackwardBias calls.backward_bias
%s
int main(int argc, char** argv) {
  if (argc > 3) download = std::atoi(argv[3]), position = std::atoi(argv[4]);
  calls = convcheck::gpu::StartDouble(convcheck::gpu::Fault(std::atoi(argv[2])));
  int (*programs[])() = {%s};
  return programs[std::atoi(argv[1])]();
}
"""
OVERRUN, STICKY, ERROR = 1, 2, 3
DOUBLE = ["--backend", f"plugin:{BUILD}/libconvcheck_cudnn_double.so"]
CACHE = dict(re.findall(r"^(\w+):\w+=(.*)", (BUILD / "CMakeCache.txt").read_text(), re.M))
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
HARD_SWISH = [
    *FORWARD,
    *splat("six", 6),
    *splat("half", 0.5),
    *splat("zero", 0),
    *splat("one", 1),
    "sixth = divide(c, six)",
    "shifted = add(sixth, half)",
    "gate = clamp(zero, shifted, one)",
    "r = multiply(c, gate)",
]
BLOCKS = [
    "x = s8[2,8,300] parameter(0)",
    "w = s8[4,8,3] parameter(1)",
    "y = s32[2,4,298] convolution(x, w), window={size=3}, dim_labels=bf0_oi0->bf0",
]


def int8x32(bias):
    y = "[1,2,2,64]"
    return [
        "x = s8[1,3,2,32] parameter(0)",
        "w = s8[64,2,1,32] parameter(1)",
        f"c = s32{y} convolution(x, w), window={{size=2x1}}, dim_labels=b01f_o01i->b01f",
        f"wide = f32{y} convert(c)",
        *(line.replace(Y, f"f32{y}") for line in [*splat("scale", 2**-7), *INT8_RANGE]),
        "scaled = multiply(wide, scale)",
        *["b = f32[64] parameter(2)", f"bias = f32{y} broadcast(b), dimensions={{3}}"] * bias,
        *["biased = add(scaled, bias)"] * bias,
        f"rounded = round-nearest-even({'biased' if bias else 'scaled'})",
        "clamped = clamp(low, rounded, high)",
        f"r = s8{y} convert(clamped)",
    ]


INT8_RANGE = [*splat("low", -128), *splat("high", 127)]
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
    libraries = [CACHE["CUDNN_LIBRARY"], CACHE["CUDA_CUDART"]]
    includes = [CACHE["CUDNN_INCLUDE_DIR"], Path(CACHE["CUDAToolkit_BIN_DIR"]).parent / "include"]
    execute(
        *[CACHE["CMAKE_CXX_COMPILER"], "-std=c++17", "-Wall", "-Werror", source, *extra],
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


def recorded(name, lines, variant, conditions="", data="integers"):
    """A finding of the cuDNN backend."""
    notes = ["backend: cudnn", f"variant: {variant}", "outcome: crash"]
    notes += [f"conditions: {conditions}"] * bool(conditions)
    if variant.startswith("unfused:") or (lines is BIAS_GRADIENT and variant):
        notes.append("on its behalf: ran elementwise instructions")
    return case(*lines, notes=notes, name=f"{name}.hlo", data=f"{data} seed=1 limit=50 thinning=1")


def logged(*command):
    """What it printed, and the descriptors that cuDNN logged, with addresses modulo 256."""
    log = {"CUDNN_LOGLEVEL_DBG": "3", "CUDNN_LOGDEST_DBG": "stdout"}
    text = execute(*command, env={**os.environ, **log}, errors="replace")
    calls = r"^I! .* function (cudnn(?:Set\w+|BackendFinalize)\(.*\n(?:i!  .*\n)+)"
    plain = re.sub(r"(host; addr=)\w+|(dev; addr=)0x\w+(?=\w\w;)", r"\1\2", text)
    return text, re.findall(calls, plain, re.M)


def test_it_reproduces_the_planners_crash(monkeypatch):
    if not re.search(r"9\.(19|29)\.", run("backends", "--backend", "cudnn-plan")):
        pytest.skip("the crash is known in cuDNN 9.19 and 9.29")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    crash = SOURCE / "corpus/cudnn/int8x4-planner-sigfpe.hlo"
    Path("crash.cc").write_text(exported(crash, "cudnn", "--variant", "x4:heuristics"))
    compile_program("crash.cc")
    execute("./program", code=-signal.SIGFPE)

    # With the command that the program itself gives, and the folders of this cuDNN.
    text = exported(crash, "cudnn")
    Path("THIS_FILE.cc").write_text(text)
    nvcc, *flags = shlex.split(re.search(r"Build it with:\n// (.*)", text)[1])
    library = Path(CACHE["CUDNN_LIBRARY"])
    Path("libcudnn.so").symlink_to(library)
    flags += [f"-I{CACHE['CUDNN_INCLUDE_DIR']}", "-L.", f"-Xlinker=-rpath={library.parent}"]
    execute(Path(CACHE["CUDAToolkit_BIN_DIR"]) / nvcc, *flags)
    execute("./a.out", code=-signal.SIGFPE)


def test_it_makes_the_plugins_calls_and_notices_each_kind_of_fault():
    to_x = call("BackwardInput", ("x", "f16"), {"y": "f16", "w": "f16"})
    to_w = call("BackwardFilter", ("w", "f64"), {"x": "f64", "y": "f64"})
    relu = fused("f32", "f32", 0.5, "kRelu")
    no_bias = [*FORWARD, *splat("zero", 0), "r = maximum(c, zero)"]
    listed = run("backends", case(*FORWARD), "--backend", "cudnn-plan")
    with_knobs = re.search(r"eng\d+:k\S+", listed)[0]
    backward = "backward-passes"
    cases = {
        "knobs": (FORWARD, with_knobs, "least-alignment"),
        "view": (FORWARD, "eng0", "runs=2 every-other", "normal"),
        "to_x": (to_x, "eng0", "after-larger", "special"),
        "to_w": (to_w, "legacy:algo1:default", "channel-slice", "normal"),
        "fused": (relu, "eng0", "cropped-view", "normal"),
        "legacy": (no_bias, "legacy:precomp_gemm:fma", "cropped-view after-other-data"),
        "blocks": (BLOCKS, "x4:eng0", "channel-slice"),
        "constant": (int8x32(bias=True), "x32:eng0", "runs=2 constant-kernel after-other-data"),
        "variable": (int8x32(bias=False), "x32:eng0", "runs=2 after-other-data"),
        "cached": (HARD_SWISH, "generic:eng0", "runs=2 after-smaller", "normal"),
        "unfused": (SILU, "unfused:eng0", "after-larger"),
        "prelu": (PRELU_AND_CLIP, "generic:eng0", "channel-slice"),
        "fp8": (FLOAT8, "generic:eng0", "least-alignment"),
        "leaky": (fused("f32", "f32", 0.5, "kLeakyRelu"), "generic:eng0"),
        "generic_bias": (TRANSPOSED_BIAS, "generic:eng0", backward),
        "added_bias": (TRANSPOSED_BIAS, "eng0", f"{backward} cropped-view"),
        "bias_gradient": (BIAS_GRADIENT, "legacy:algo1:default", f"{backward} after-other-data"),
        "plans": (BIAS_GRADIENT, "", backward),
    }
    programs = {}
    for name, description in cases.items():
        path = recorded(name, *description)
        run("export", path, "--format", "cudnn", "--output", f"{name}.cc")
        programs[name] = Path(f"{name}.cc").read_text()
    assert "Read(" in programs["blocks"] and "KERNEL_CACHE_DESCRIPTOR" in programs["cached"]
    loose = case(*FORWARD, notes=["backend: cudnn", "variant: eng0", LOOSE])
    programs["loose"] = exported(loose, "cudnn")
    programs["zeros"] = programs["loose"].replace("return result;", "return Values(300);")
    compile_on_double(list(programs.values()))
    index = {name: i for i, name in enumerate(programs)}

    assert "\nOK" in execute("./program", index["plans"], 0)
    assert "\nOK" in execute("./program", index["loose"], 0)
    assert "no nearer the truth than zeros" in execute("./program", index["zeros"], 0, code=1)
    # Two runs, each after a warm-up.
    for name, reorders in [("constant", 2), ("variable", 4)]:
        assert execute("./program", index[name], 0).count("reordering") == reorders
    for name, (_, variant, *conditions) in list(cases.items())[:-1]:
        printed, own = logged("./program", index[name], 0)
        assert "\nOK" in printed, name
        flags = ["--variant", variant, "--output", "y.npy"]
        _, plugins = logged(PROGRAM, "eval", f"{name}.hlo", *DOUBLE, *flags)
        # The plugin also describes graphs that it does not run.
        assert own and set(own) - set(plugins) == set(), name
        runs = 2 if "runs=2" in str(conditions) else 1
        for kind in ("VARIANT_PACK", "KERNEL_CACHE", "cudnnSetTensorNdDescriptor("):
            theirs = [record for record in plugins if kind in record]
            assert {record for record in own if kind in record} == set(theirs), (name, kind)
        launches = [sum("VARIANT_PACK" in record for record in log) for log in (own, plugins)]
        assert launches[0] == runs * launches[1], name

    # A run downloads its operands, its results and its workspace, each after its guard zone.
    start, y_start = 2048, 2304
    for name, fault, message in [
        ("view", [OVERRUN], "FAIL: cuDNN wrote past the end of y, at byte 2396 of 2396"),
        ("view", [STICKY], "FAIL: cudaErrorIllegalAddress"),
        ("view", [ERROR], "FAIL: CUDNN_STATUS_EXECUTION_FAILED_CUDART"),
        ("view", [0, 2, start + 5], "FAIL: cuDNN changed w, at byte 5 of 576"),
        ("view", [0, 3, y_start - 1], "FAIL: cuDNN wrote before y, at byte -1"),
        ("view", [0, 3, y_start + 4], "FAIL: cuDNN wrote into a gap of y, at byte 4"),
        ("view", [0, 3, y_start + 11], "y[0,1,0,0], element 25, is"),
        ("view", [0, 7, y_start + 8], "FAIL: 1 of 300 elements changed between runs 1 and 2"),
        ("generic_bias", [0, 5, start + 777], "FAIL: cuDNN wrote past the end of the workspace"),
        ("bias_gradient", [0, 2, start], "FAIL: cuDNN changed y"),  # In the warm-up.
        ("bias_gradient", [0, 9, start + 7], "bias[1], element"),
    ]:
        assert message in execute("./program", index[name], *fault, code=1)


def test_a_forced_engine_is_held_to_its_own_contract():
    path = case(*FORWARD, notes=["backend: cudnn", "variant: eng0", "contract: may lose NaN"])
    listed = run("backends", path, "--backend", "cudnn-plan")
    engine = re.search(r"(eng\d+) +planned \[operands in tf32", listed)[1]
    assert "allowed for: operands in tf32" in exported(path, "cudnn", "--variant", engine)
    assert "allowed for: may lose NaN\n" in exported(path, "cudnn", "--variant", "eng0")
    assert "allowed" not in exported(path, "cudnn", "--variant", engine, "--contract", "default")


def test_it_plans_for_the_recorded_card_and_keeps_the_tf32_setting():
    notes = ["backend: cudnn-plan", "device: B200 (deviceless)", "flags: NVIDIA_TF32_OVERRIDE=0"]
    notes += ["outcome: crash", "conditions: guard-page-after"]
    text = exported(case(*FORWARD, notes=notes), "cudnn")
    assert '"deviceVer": 1000' in text and 'setenv("NVIDIA_TF32_OVERRIDE", "0"' in text
    assert "BYTE_ALIGNMENT, {4}" in text
