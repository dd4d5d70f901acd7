find_package(GTest REQUIRED)
include(GoogleTest)

# The zoo's kernel needs only the element types, and is also built as a plugin.
set(kernel capabilities compute early_faults int8_arithmetic job late_faults lifetime_faults mishaps
           post_op_faults quantized_faults shape_faults styles tensor_core winograd zoo)
list(TRANSFORM kernel REPLACE ".+" "faults/\\0.cc")
add_library(convcheck_zoo_kernel STATIC ${kernel})
target_include_directories(convcheck_zoo_kernel PUBLIC "${PROJECT_SOURCE_DIR}")
target_link_libraries(convcheck_zoo_kernel PUBLIC convcheck_plugin_header absl::strings)
add_library(convcheck_zoo MODULE faults/zoo_entry.cc ../hlo/element_type.cc ../base/status.cc)
target_link_libraries(convcheck_zoo PRIVATE convcheck_zoo_kernel absl::status Eigen3::Eigen)
set_target_properties(convcheck_zoo_kernel convcheck_zoo PROPERTIES
  POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)

add_library(convcheck_narrow_index MODULE faults/narrow_index.cc)
target_link_libraries(convcheck_narrow_index PRIVATE convcheck_plugin_header)

add_library(convcheck_test_support STATIC
  faults/measure.cc faults/module_faults.cc faults/waiver_trials.cc support/in_process.cc
  support/ir_properties.cc support/test_data.cc)
convcheck_precompile(convcheck_test_support)
set_source_files_properties(support/test_data.cc PROPERTIES
  COMPILE_DEFINITIONS TEST_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data")
target_link_libraries(convcheck_test_support PUBLIC convcheck_zoo_kernel convcheck_reports
                      convcheck_formats)

add_executable(faulty_rewrite faults/faulty_rewrite.cc)
target_link_libraries(faulty_rewrite PRIVATE convcheck_test_support)
convcheck_precompile(faulty_rewrite)

add_subdirectory(fuzzers)
add_subdirectory(gpu)

# Unit tests mirror the folders. Optimizing them would only lengthen the build.
find_library(GMP_LIBRARY gmp REQUIRED)
find_library(GMPXX_LIBRARY gmpxx REQUIRED)
file(GLOB unit_tests CONFIGURE_DEPENDS "*/*_test.cc")
list(FILTER unit_tests EXCLUDE REGEX "/tests/gpu/")
add_executable(unit_tests ${unit_tests})
target_compile_options(unit_tests PRIVATE -O0)
target_precompile_headers(unit_tests PRIVATE <cmake/precompiled.h> <gmock/gmock.h>)
target_link_libraries(unit_tests PRIVATE
  convcheck_test_support GTest::gmock GTest::gtest_main "${GMPXX_LIBRARY}" "${GMP_LIBRARY}")
if(TARGET convcheck_cudnn)
  add_dependencies(unit_tests convcheck_cudnn)
  set_source_files_properties(backends/plugin_test.cc PROPERTIES
    COMPILE_DEFINITIONS CUDNN_PLUGIN="$<TARGET_FILE:convcheck_cudnn>")
endif()
if(TARGET convcheck_onednn)
  add_dependencies(unit_tests convcheck_onednn)
  set_source_files_properties(formats/export_test.cc PROPERTIES
    COMPILE_DEFINITIONS ONEDNN_PLUGIN="$<TARGET_FILE:convcheck_onednn>")
endif()
set(long_campaigns "Zoo/LikeFaults.*:Zoo/FiveFaults.*:Zoo.FaultsThatMask*")
gtest_discover_tests(unit_tests DISCOVERY_TIMEOUT 60 TEST_FILTER "-${long_campaigns}")
gtest_discover_tests(unit_tests DISCOVERY_TIMEOUT 60 TEST_FILTER "${long_campaigns}"
                     PROPERTIES LABELS large)

# The system's Python comes first, since that is the one that ci/setup.sh installs packages for.
find_program(TEST_PYTHON python3 HINTS /usr/bin REQUIRED)
file(GLOB cli_tests CONFIGURE_DEPENDS "cli/test_*.py")
if(NOT TARGET convcheck_cudnn)
  list(FILTER cli_tests EXCLUDE REGEX "test_cudnn")
endif()
function(add_cli_test name file label)
  add_test(NAME "cli/${name}" COMMAND "${TEST_PYTHON}" -B -m pytest "${file}" ${ARGN})
  # A file in which every test skipped is not a pass.
  set_tests_properties("cli/${name}" PROPERTIES COST 30 LABELS "${label}"
    ENVIRONMENT "CONVCHECK_BUILD=${PROJECT_BINARY_DIR}"
    SKIP_REGULAR_EXPRESSION "\n[0-9]+ skipped(, [0-9]+ deselected)? in")
endfunction()
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${cli_tests})
foreach(file IN LISTS cli_tests)
  get_filename_component(name "${file}" NAME_WE)
  file(STRINGS "${file}" marked REGEX "^@pytest.mark.large$")
  if(name MATCHES "^test_large_")
    add_cli_test(${name} "${file}" large)
  elseif(marked)
    add_cli_test(${name} "${file}" "" -m "not large")
    add_cli_test(${name}/large "${file}" large -m large)
  else()
    add_cli_test(${name} "${file}" "")
  endif()
endforeach()
