# The program puts this folder of the build on the PYTHONPATH of the workers that it starts.
file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/convcheck" "${PROJECT_BINARY_DIR}/python/convcheck"
     SYMBOLIC)

add_executable(convcheck_judge judge.cc)
target_link_libraries(convcheck_judge PRIVATE convcheck_properties)
convcheck_precompile(convcheck_judge)
set_target_properties(convcheck_judge PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
