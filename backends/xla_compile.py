"""Compiles HLO text with XLA, for the CPU or for a GPU that need not be there.

Scripts that `convcheck export` writes hold a copy of this file, so it needs nothing but JAX.
"""

import functools
from typing import Any, NamedTuple

import jax
from jax._src.interpreters import mlir
from jax.experimental import topologies
from jaxlib import _hlo, _jax, xla_client
from jaxlib.mlir import ir


class Card(NamedTuple):
    capability: str
    cores: int
    fpus_per_core: int
    shared_bytes: int
    l2_bytes: int
    memory_bytes: int
    bytes_per_second: int
    gigahertz: float


HOPPER_AND_LATER = "feature_extension: ACCELERATED_FEATURES"
CARDS = {
    "a100": Card("major: 8", 108, 64, 167936, 41943040, 85100068864, 2039040000000, 1.41),
    "h100": Card(
        f"major: 9 {HOPPER_AND_LATER}", 132, 128, 233472, 52428800, 84942979072, 3352320000000, 1.98
    ),
    "b200": Card(
        f"major: 10 {HOPPER_AND_LATER}",
        *(148, 128, 233472, 132644864, 191514411008, 7672320000000, 1.965),
    ),
}


def open_target(target: str) -> Any:
    """Returns the device to compile for. JAX_PLATFORMS must be cpu."""
    jax.config.update("jax_enable_x64", True)
    cpu = jax.devices()[0]  # This also loads the CUDA plugin.
    if target == "cpu":
        return cpu
    card = CARDS[target]
    description = f"""
        platform_name: "CUDA" device_description_str: "{target}"
        dnn_version_info {{ major: 9 minor: 19 }}
        gpu_device_info {{
          cuda_compute_capability {{ {card.capability} }} clock_rate_ghz: {card.gigahertz}
          core_count: {card.cores} fpus_per_core: {card.fpus_per_core}
          shared_memory_per_core: {card.shared_bytes} shared_memory_per_block: 49152
          shared_memory_per_block_optin: {card.shared_bytes - 1024} l2_cache_size: {card.l2_bytes}
          device_memory_size: {card.memory_bytes} memory_bandwidth: {card.bytes_per_second}
          threads_per_warp: 32 threads_per_block_limit: 1024 threads_per_core_limit: 2048
          block_dim_limit_x: 2147483647 block_dim_limit_y: 65535 block_dim_limit_z: 65535
          registers_per_core_limit: 65536 registers_per_block_limit: 65536
        }}"""
    return topologies.get_topology_desc(
        target, "cuda", target_config=description, topology="1x1x1"
    ).devices[0]


def parse(text: str) -> Any:
    """Returns XLA's computation for the text."""
    proto = _hlo.hlo_module_from_text(text).as_serialized_hlo_module_proto()
    return xla_client.XlaComputation(proto)


def prepare(computation: Any) -> tuple[str, Any]:
    """Returns StableHLO, which is the only way into the compiler, and the options to go with it."""
    signature = computation.program_shape()
    # StableHLO has no layouts, so they are passed beside it.
    options = xla_client.CompileOptions()
    options.argument_layouts = signature.parameter_shapes()
    options.executable_build_options.result_layout = signature.result_shape()
    return _jax.mlir.xla_computation_to_mlir_module(computation), options


@functools.cache  # Loading its dialects takes longer than XLA's passes do on a small module.
def mlir_context() -> Any:
    return mlir.make_ir_context()


def optimize(
    text: str, device: Any, dump_to: str = "", dump_passes: str = ".*", stop_early: bool = False
) -> str:
    """Returns the module as all of XLA's passes leave it.

    `stop_early` leaves out scheduling and machine code. It is for a GPU, and 0.10.2 lacks it.
    """
    stablehlo, options = prepare(parse(text))
    flags: dict[str, Any] = {
        "xla_gpu_autotune_level": 0,
        # It only schedules collectives, and building its tables takes longer than all HLO passes.
        "xla_gpu_enable_analytical_sol_latency_estimator": False,
    }
    if stop_early:
        flags["xla_gpu_experimental_early_exit"] = "EARLY_EXIT_POINT_AFTER_CONFIG_ASSIGNMENT"
    if dump_to:
        flags |= {
            "xla_dump_to": dump_to,
            "xla_dump_hlo_pass_re": dump_passes,
            "xla_dump_hlo_as_text": True,
            "xla_dump_large_constants": True,
        }
    options.env_option_overrides = list(flags.items())
    if device.platform == "cpu":
        executable = device.client.compile_and_load(stablehlo, [device], options)
    else:
        module = ir.Module.parse(stablehlo, mlir_context())
        executable = device.client.compile(module, xla_client.DeviceList((device,)), options)
    printing = _hlo.HloPrintOptions()
    printing.print_large_constants = True
    return executable.hlo_modules()[0].to_string(printing)
