# Every .hlo file below this folder is a test. One that records a failure must still fail so on the
# recorded version; any other must pass.
file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" "*.hlo")
option(CONVCHECK_HUGE_TESTS "Also test corpus/huge, which needs 4 to 18 GB for each case" OFF)
if(NOT CONVCHECK_HUGE_TESTS)
  list(FILTER files EXCLUDE REGEX "^huge/")
endif()
foreach(file IN LISTS files)
  add_test(NAME "corpus/${file}"
           COMMAND convcheck replay --as-recorded "${CMAKE_CURRENT_SOURCE_DIR}/${file}")
  string(REGEX MATCH "^[^/]*" folder "${file}")
  set_tests_properties("corpus/${file}" PROPERTIES SKIP_RETURN_CODE 77 LABELS "corpus;${folder}")
  if(folder STREQUAL "huge")
    set_tests_properties("corpus/${file}" PROPERTIES RUN_SERIAL ON)
  endif()
endforeach()
