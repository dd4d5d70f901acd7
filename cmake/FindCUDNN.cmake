# Finds cuDNN, which ships no CMake package: under CUDNN_ROOT, beside the CUDA toolkit, in the
# system's folders, then in Python's wheel (nvidia-cudnn-cu12 or -cu13).
#
# Defines CUDNN_FOUND, CUDNN_VERSION and the target CUDNN::cudnn.

set(_cudnn_wheel "")
find_program(CUDNN_PYTHON NAMES python3 python)
if(CUDNN_PYTHON AND NOT (CUDNN_INCLUDE_DIR AND CUDNN_LIBRARY))
  execute_process(
    COMMAND "${CUDNN_PYTHON}" -c "import nvidia.cudnn as m; print(list(m.__path__)[0])"
    OUTPUT_VARIABLE _cudnn_wheel OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
endif()

find_path(CUDNN_INCLUDE_DIR cudnn_version.h
  HINTS ${CUDAToolkit_INCLUDE_DIRS}
  PATHS ${_cudnn_wheel}
  PATH_SUFFIXES include)

# The library beside the header comes first, so that the two are of one version. The wheel has no
# unversioned link.
get_filename_component(_cudnn_prefix "${CUDNN_INCLUDE_DIR}" DIRECTORY)
find_library(CUDNN_LIBRARY NAMES cudnn libcudnn.so.9 NAMES_PER_DIR
  HINTS ${_cudnn_prefix} ${CUDAToolkit_LIBRARY_DIR}
  PATHS ${_cudnn_wheel}
  PATH_SUFFIXES lib lib64)

if(EXISTS "${CUDNN_INCLUDE_DIR}/cudnn_version.h")
  file(STRINGS "${CUDNN_INCLUDE_DIR}/cudnn_version.h" _cudnn_parts
       REGEX "^#define CUDNN_(MAJOR|MINOR|PATCHLEVEL) +[0-9]+")
  list(TRANSFORM _cudnn_parts REPLACE "^#define [A-Z_]+ +([0-9]+).*" "\\1")
  list(JOIN _cudnn_parts "." CUDNN_VERSION)
endif()

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(CUDNN
  REQUIRED_VARS CUDNN_LIBRARY CUDNN_INCLUDE_DIR
  VERSION_VAR CUDNN_VERSION)
mark_as_advanced(CUDNN_INCLUDE_DIR CUDNN_LIBRARY CUDNN_PYTHON)

if(CUDNN_FOUND AND NOT TARGET CUDNN::cudnn)
  add_library(CUDNN::cudnn UNKNOWN IMPORTED)
  set_target_properties(CUDNN::cudnn PROPERTIES
    IMPORTED_LOCATION "${CUDNN_LIBRARY}"
    INTERFACE_INCLUDE_DIRECTORIES "${CUDNN_INCLUDE_DIR}")
endif()
