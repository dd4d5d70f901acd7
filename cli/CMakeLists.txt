file(GLOB sources CONFIGURE_DEPENDS "*.cc")
add_executable(convcheck ${sources})
target_link_libraries(convcheck PRIVATE convcheck_runner CLI11::CLI11)
set_target_properties(convcheck PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
