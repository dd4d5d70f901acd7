# A wheel holds an ordinary installation, and with it every shared library that its programs need
# but the C and C++ runtimes. oneDNN and cuDNN are under test, so they stay the machine's own.

install(CODE [[
  file(GET_RUNTIME_DEPENDENCIES EXECUTABLES "$<TARGET_FILE:convcheck>"
       RESOLVED_DEPENDENCIES_VAR libraries
       PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|dl|rt|pthread|gcc_s|stdc\\+\\+)\\.so")
  # A wheel cannot hold links, so each file gets the name that the loader asks for.
  set(folder "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/lib/convcheck/bundled")
  file(MAKE_DIRECTORY "${folder}")
  foreach(library IN LISTS libraries)
    cmake_path(GET library FILENAME name)
    file(COPY_FILE "${library}" "${folder}/${name}")
  endforeach()
]])

# Unlike RUNPATH, RPATH also serves the bundled libraries' own dependencies.
foreach(target convcheck convcheck_judge)
  target_link_options(${target} PRIVATE "LINKER:--disable-new-dtags")
  set_target_properties(${target} PROPERTIES INSTALL_RPATH_USE_LINK_PATH OFF)
endforeach()
set_target_properties(convcheck PROPERTIES INSTALL_RPATH "$ORIGIN/../lib/convcheck/bundled")
set_target_properties(convcheck_judge PROPERTIES INSTALL_RPATH "$ORIGIN/bundled")
