if(NOT TARGET convcheck_cudnn)
  return()
endif()

# A stand-in for the GPU under the real backend. It watches cuDNN's descriptors being made.
add_library(convcheck_gpu_double STATIC
  double_device.cc double_graph.cc double_legacy.cc double_math.cc double_plugin.cc
  double_record.cc double_reorder.cc elements.cc)
target_link_libraries(convcheck_gpu_double PUBLIC convcheck_gpu)
foreach(call SetAttribute GetAttribute Finalize DestroyDescriptor)
  target_link_options(convcheck_gpu_double INTERFACE "LINKER:--wrap=cudnnBackend${call}")
endforeach()
set_target_properties(convcheck_gpu_double PROPERTIES POSITION_INDEPENDENT_CODE ON)

convcheck_gpu_plugin(convcheck_cudnn_double double_entry.cc)
target_link_libraries(convcheck_cudnn_double PRIVATE convcheck_gpu_double)

add_executable(gpu_test client.cc execution_test.cc plan_test.cc test_problem.cc)
target_link_libraries(gpu_test PRIVATE convcheck_gpu_double GTest::gmock GTest::gtest_main)
target_compile_definitions(gpu_test PRIVATE
  CUDNN_PLUGIN="$<TARGET_FILE:convcheck_cudnn>"
  STUB_DRIVER="${CUDA_cuda_driver_LIBRARY}"
  DOUBLE_PLUGIN="$<TARGET_FILE:convcheck_cudnn_double>")
# The time goes into cuDNN, so optimizing these would only lengthen the build.
target_compile_options(gpu_test PRIVATE -O0)
add_dependencies(gpu_test convcheck_cudnn convcheck_cudnn_double)
gtest_discover_tests(gpu_test DISCOVERY_TIMEOUT 60)

add_custom_target(bundle
  COMMAND "${PROJECT_SOURCE_DIR}/gpu/make-bundle.sh" "${PROJECT_BINARY_DIR}"
          "${PROJECT_BINARY_DIR}/convcheck-gpu.tar.gz"
  DEPENDS convcheck convcheck_cudnn gpu_test VERBATIM)
