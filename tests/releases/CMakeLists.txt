# These install the build, and link programs of their own that have no sanitizer's run time.
if(GLYD_INSTALL AND NOT GLYD_SANITIZE AND NOT GLYD_FUZZ)
  foreach(part header samples commands stored bindings)
    add_test(NAME releases.${part}
      COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run ${PROJECT_BINARY_DIR} ${part})
  endforeach()
  # ctest starts the slowest first, and shows a part that could not run in full as skipped.
  set_tests_properties(releases.samples releases.bindings PROPERTIES COST 30)
  set_tests_properties(releases.samples releases.bindings releases.commands PROPERTIES
    SKIP_REGULAR_EXPRESSION "\nOK \\(skipped=")
endif()
