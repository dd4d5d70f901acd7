find_package(GTest REQUIRED)
include(GoogleTest)

if(EXISTS "${CMAKE_CURRENT_SOURCE_DIR}/gpu/CMakeLists.txt")
  add_subdirectory(gpu)
endif()
