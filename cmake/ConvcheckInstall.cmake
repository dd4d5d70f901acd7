# What cmake --install installs, and CPack's packages of it. The layout is fixed, since the program
# looks for its plugins in ../lib/convcheck.
include(CMakePackageConfigHelpers)

set_target_properties(convcheck_plugin_header PROPERTIES EXPORT_NAME plugin)
install(TARGETS convcheck convcheck_plugin_header EXPORT convcheck RUNTIME DESTINATION bin)
install(TARGETS convcheck_judge RUNTIME DESTINATION lib/convcheck)
install(DIRECTORY python/convcheck DESTINATION lib/convcheck/python PATTERN __pycache__ EXCLUDE)
install(DIRECTORY backends/include/convcheck DESTINATION include)
install(FILES backends/xla_compile.py backends/xla_passes_worker.py backends/xla_worker.py
              formats/export/hlo_interpreter.py DESTINATION lib/convcheck)
foreach(target convcheck convcheck_cudnn convcheck_onednn)
  if(NOT TARGET ${target})
    continue()
  endif()
  # A library from a wheel or a conda environment is not on the loader's path.
  set_target_properties(${target} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  if(NOT target STREQUAL "convcheck")
    install(TARGETS ${target} LIBRARY DESTINATION lib/convcheck)
  endif()
endforeach()
if(TARGET convcheck_onednn_server)  # The plugin looks for it in its own folder.
  install(TARGETS convcheck_onednn_server RUNTIME DESTINATION lib/convcheck)
endif()

set_target_properties(convcheck_judge PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
if(SKBUILD)
  include(ConvcheckWheel)
endif()

set(package lib/cmake/convcheck)
install(EXPORT convcheck NAMESPACE convcheck:: FILE convcheckTargets.cmake DESTINATION ${package})
# Every release keeps working with what was written against an earlier one.
write_basic_package_version_file("${PROJECT_BINARY_DIR}/convcheckConfigVersion.cmake"
  COMPATIBILITY AnyNewerVersion ARCH_INDEPENDENT)
install(FILES cmake/convcheckConfig.cmake cmake/ConvcheckConformance.cmake
              "${PROJECT_BINARY_DIR}/convcheckConfigVersion.cmake" DESTINATION ${package})

install(FILES README.md CHANGELOG.md CONTRIBUTING.md DESTINATION share/doc/convcheck)
install(DIRECTORY docs examples DESTINATION share/doc/convcheck PATTERN __pycache__ EXCLUDE)
# What the manual links to.
install(DIRECTORY corpus DESTINATION share/doc/convcheck
        REGEX "/corpus/(huge|large|reported|tf32|[^/]*\\.(txt|waivers))$" EXCLUDE)
install(DIRECTORY backends/include DESTINATION share/doc/convcheck/backends)
install(FILES backends/xla_worker.py DESTINATION share/doc/convcheck/backends)
file(GLOB waivers CONFIGURE_DEPENDS corpus/*.waivers)
install(FILES ${waivers} DESTINATION share/convcheck/waivers)
# From these `compare` builds the plugin for another oneDNN.
install(DIRECTORY backends/include backends/onednn DESTINATION share/convcheck/source/backends)
install(FILES base/spawn.cc base/spawn.h DESTINATION share/convcheck/source/base)
install(FILES cmake/ConvcheckTargets.cmake DESTINATION share/convcheck/source/cmake)

# convcheck_install_printed(PATH ARGUMENTS): installs what the program prints of itself.
function(convcheck_install_printed path arguments)
  set(printed "${PROJECT_BINARY_DIR}/printed/${path}")
  cmake_path(GET printed PARENT_PATH folder)
  file(MAKE_DIRECTORY "${folder}")
  install(CODE "execute_process(COMMAND \"$<TARGET_FILE:convcheck>\" ${arguments}
                                OUTPUT_FILE \"${printed}\" COMMAND_ERROR_IS_FATAL ANY)")
  cmake_path(GET path PARENT_PATH destination)
  install(FILES "${printed}" DESTINATION "${destination}")
endfunction()
convcheck_install_printed(share/man/man1/convcheck.1 man)
convcheck_install_printed(share/bash-completion/completions/convcheck "completion bash")
convcheck_install_printed(share/zsh/vendor-completions/_convcheck "completion zsh")

set(CPACK_GENERATOR TGZ)
find_program(DPKG_SHLIBDEPS dpkg-shlibdeps)
if(DPKG_SHLIBDEPS)
  list(APPEND CPACK_GENERATOR DEB)
endif()
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Differential testing of convolutions")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "Finds convolution bugs in compilers and kernel libraries, and reduces each to a small case.")
set(CPACK_PACKAGE_CONTACT "The convcheck project" CACHE STRING "The maintainer of the .deb")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_STRIP_FILES ON)
set(CPACK_CONVCHECK_PROGRAM "${PROJECT_BINARY_DIR}/convcheck")
if(TARGET convcheck_onednn_server)
  set(CPACK_CONVCHECK_ONEDNN "${PROJECT_BINARY_DIR}/convcheck_onednn_server")
endif()
set(CPACK_PROJECT_CONFIG_FILE "${PROJECT_SOURCE_DIR}/cmake/DebianDependencies.cmake")
include(CPack)
