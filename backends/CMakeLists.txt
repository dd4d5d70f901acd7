convcheck_library(backends convcheck_oracle convcheck_rewrites convcheck_plugin_header ${CMAKE_DL_LIBS})
target_compile_definitions(convcheck_backends PRIVATE CONVCHECK_VERSION="${PROJECT_VERSION}")
configure_file(xla_worker.py "${PROJECT_BINARY_DIR}/xla_worker.py" COPYONLY)
