# oneDNN as a plugin, and the server that it starts for each instruction set. This folder is also a
# project of its own, for building against a second oneDNN:
#
#   cmake -S backends/onednn -B DIR -DCMAKE_PREFIX_PATH=PREFIX && cmake --build DIR
cmake_minimum_required(VERSION 3.25)
if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  project(convcheck_onednn LANGUAGES CXX)
  include(../../cmake/ConvcheckTargets.cmake)
  set(CONVCHECK_REQUIRE_ONEDNN ON)
else()
  option(CONVCHECK_REQUIRE_ONEDNN "Fail unless the oneDNN plugin can be built" OFF)
endif()

# Not find_package: Debian's dnnl-config.cmake ends the configure step without OpenCL's headers.
find_path(ONEDNN_INCLUDE_DIR oneapi/dnnl/dnnl.hpp)
find_library(ONEDNN_LIBRARY dnnl)
if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$")
  set(missing "it knows the instruction sets of x86-64 only")
elseif(NOT ONEDNN_INCLUDE_DIR OR NOT ONEDNN_LIBRARY)
  set(missing "oneDNN was not found (install libdnnl-dev, or set CMAKE_PREFIX_PATH)")
else()
  file(STRINGS "${ONEDNN_INCLUDE_DIR}/oneapi/dnnl/dnnl_version.h" version
       REGEX "^#define DNNL_VERSION_(MAJOR|MINOR|PATCH)")
  list(TRANSFORM version REPLACE "[^0-9]" "")
  list(JOIN version "." version)
  set(missing "")
  if(version VERSION_LESS 2.6)
    set(missing "it needs oneDNN 2.6 or later, and found ${version}")
  endif()
endif()
if(missing)
  if(CONVCHECK_REQUIRE_ONEDNN)
    message(FATAL_ERROR "Cannot build the oneDNN plugin: ${missing}")
  endif()
  message(STATUS "Skipping the oneDNN plugin: ${missing}")
  return()
endif()
message(STATUS "Building the oneDNN plugin with oneDNN ${version}: ${ONEDNN_LIBRARY}")

add_library(convcheck_onednn_protocol OBJECT protocol.cc)
target_include_directories(convcheck_onednn_protocol PUBLIC ../.. ../include)

add_executable(convcheck_onednn_server
  attributes.cc descriptors.cc execution.cc guard_pages.cc implementations.cc instruction_sets.cc
  mapping.cc server.cc)
target_include_directories(convcheck_onednn_server SYSTEM PRIVATE "${ONEDNN_INCLUDE_DIR}")
target_link_libraries(convcheck_onednn_server PRIVATE convcheck_onednn_protocol "${ONEDNN_LIBRARY}")
# conda-forge's oneDNN needs the newer libstdc++ that lies beside it, which only the loader takes.
target_link_options(convcheck_onednn_server PRIVATE "LINKER:--allow-shlib-undefined")

add_library(convcheck_onednn MODULE
  backend.cc capabilities.cc contract.cc options.cc plugin.cc server_process.cc shared_memory.cc
  ../../base/spawn.cc)
target_link_libraries(convcheck_onednn PRIVATE convcheck_onednn_protocol ${CMAKE_DL_LIBS})
if(NOT CONVCHECK_SANITIZE)  # Clang leaves a sanitizer's runtime to the program.
  target_link_options(convcheck_onednn PRIVATE "LINKER:--no-undefined")
endif()
add_dependencies(convcheck_onednn convcheck_onednn_server)

set_target_properties(convcheck_onednn convcheck_onednn_protocol convcheck_onednn_server PROPERTIES
  POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON
  LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}" RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}"
  INSTALL_RPATH_USE_LINK_PATH ON)
