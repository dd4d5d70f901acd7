# cuDNN is a plugin, so that the program itself starts without CUDA.

# Planning without a device needs the headers of 9.8. Running takes any cuDNN 9.
find_package(CUDAToolkit QUIET)
if(CUDAToolkit_FOUND)
  find_package(CUDNN 9.8 QUIET)
endif()
if(NOT CUDNN_FOUND)
  if(CUDAToolkit_FOUND)
    set(missing "cuDNN 9.8 or later was not found (set CUDNN_ROOT)")
  else()
    set(missing "the CUDA toolkit was not found (set CUDAToolkit_ROOT)")
  endif()
  if(CONVCHECK_REQUIRE_CUDNN)
    message(FATAL_ERROR "CONVCHECK_REQUIRE_CUDNN is on, but ${missing}")
  endif()
  message(STATUS "Skipping the cuDNN plugin: ${missing}")
  return()
endif()
message(STATUS "Building the cuDNN plugin with cuDNN ${CUDNN_VERSION}: ${CUDNN_LIBRARY}")

# All but the entry point, shared with the tests and their double of the device.
add_library(convcheck_gpu STATIC
  backend.cc capabilities.cc cards.cc contract.cc descriptor.cc device.cc engine_choice.cc graph.cc
  graph_variants.cc legacy_call.cc legacy_variants.cc listings.cc options.cc planner.cc plugin.cc
  problem.cc reordered_weights.cc status.cc)
target_include_directories(convcheck_gpu PUBLIC "${PROJECT_SOURCE_DIR}")
target_link_libraries(convcheck_gpu PUBLIC
  convcheck_plugin_header CUDNN::cudnn CUDA::cudart_static ${CMAKE_DL_LIBS})
set_target_properties(convcheck_gpu PROPERTIES
  POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)

# convcheck_gpu_plugin(NAME SOURCE...): a plugin in the top build folder that exports one symbol.
function(convcheck_gpu_plugin name)
  set(exports "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/exports.map")
  add_library(${name} MODULE ${ARGN})
  target_link_libraries(${name} PRIVATE convcheck_gpu)
  # New tags give RUNPATH, which unlike RPATH lets LD_LIBRARY_PATH pick another cuDNN.
  target_link_options(${name} PRIVATE
    "LINKER:--enable-new-dtags" "LINKER:--version-script=${exports}")
  if(NOT CONVCHECK_SANITIZE)  # Clang leaves a sanitizer's runtime to the program.
    target_link_options(${name} PRIVATE "LINKER:--no-undefined")
  endif()
  set_target_properties(${name} PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}" LINK_DEPENDS "${exports}"
    CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
endfunction()

convcheck_gpu_plugin(convcheck_cudnn entry.cc)
