find_package(GTest REQUIRED)
include(GoogleTest)

# The zoo's kernel needs only the element types, and is also built as a plugin.
set(kernel compute early_faults job late_faults mishaps styles winograd zoo)
list(TRANSFORM kernel REPLACE ".+" "faults/\\0.cc")
add_library(convcheck_zoo_kernel STATIC ${kernel})
target_include_directories(convcheck_zoo_kernel PUBLIC "${PROJECT_SOURCE_DIR}")
target_link_libraries(convcheck_zoo_kernel PUBLIC convcheck_plugin_header absl::strings)
add_library(convcheck_zoo MODULE faults/zoo_entry.cc ../hlo/element_type.cc ../base/status.cc)
target_link_libraries(convcheck_zoo PRIVATE convcheck_zoo_kernel absl::status Eigen3::Eigen)
set_target_properties(convcheck_zoo_kernel convcheck_zoo PROPERTIES
  POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)

add_library(convcheck_test_support STATIC
  faults/measure.cc faults/module_faults.cc support/in_process.cc support/ir_properties.cc)
target_link_libraries(convcheck_test_support PUBLIC convcheck_zoo_kernel convcheck_runner)

add_executable(faulty_rewrite faults/faulty_rewrite.cc)
target_link_libraries(faulty_rewrite PRIVATE convcheck_test_support)

add_subdirectory(gpu)
