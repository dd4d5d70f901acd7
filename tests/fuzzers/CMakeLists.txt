# The ordinary build only replays inputs/, in kept_inputs_test.cc. run.sh builds the fuzzers.
target_sources(convcheck_test_support PRIVATE targets.cc)

option(CONVCHECK_FUZZERS "Build the libFuzzer targets (needs Clang)" OFF)
if(NOT CONVCHECK_FUZZERS)
  return()
endif()
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  message(FATAL_ERROR "CONVCHECK_FUZZERS needs Clang: set CMAKE_CXX_COMPILER")
endif()

# Only the parsers are instrumented. The linker drops the functions beside them that no target
# calls, so what those need is not built.
set(sources base/bytes.cc base/files.cc base/pasted_text.cc base/status.cc base/text.cc hlo/*.cc
            conv/*.cc cases/*.cc formats/import/*.cc backends/plugin_types.cc
            backends/worker_messages.cc triage/waivers.cc tests/fuzzers/targets.cc)
list(TRANSFORM sources PREPEND "${PROJECT_SOURCE_DIR}/")
file(GLOB sources CONFIGURE_DEPENDS ${sources})
add_library(convcheck_fuzzed STATIC ${sources})
set(sanitize -fsanitize=address,undefined -fno-sanitize-recover=all)
target_compile_options(convcheck_fuzzed PRIVATE ${sanitize} -fsanitize=fuzzer-no-link -O1
                       -gline-tables-only -D_GLIBCXX_ASSERTIONS -ffunction-sections -fdata-sections)
target_link_options(convcheck_fuzzed PUBLIC ${sanitize} -fsanitize=fuzzer
                    LINKER:--gc-sections,-z,start-stop-gc)
target_include_directories(convcheck_fuzzed PUBLIC "${PROJECT_SOURCE_DIR}")
target_link_libraries(convcheck_fuzzed PUBLIC
  $<TARGET_PROPERTY:convcheck_base,INTERFACE_LINK_LIBRARIES> convcheck_plugin_header Eigen3::Eigen)
target_precompile_headers(convcheck_fuzzed PRIVATE <cmake/precompiled.h>)

foreach(target Benchdnn CudnnGraph CudnnLog Hlo Import Miopen Model Npy Onednn Pytorch Reproducer
               Waivers Worker)
  string(TOLOWER "fuzz_${target}" name)
  add_executable(${name} entry.cc)
  target_compile_definitions(${name} PRIVATE FUZZ_TARGET=Fuzz${target})
  target_link_libraries(${name} PRIVATE convcheck_fuzzed)
endforeach()
