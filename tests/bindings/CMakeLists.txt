# The manual's C examples. Each is a test too, on a tiny random model.
set(model ${PROJECT_SOURCE_DIR}/tests/data/chat_model)

# glyd_example(NAME EXPECTED_OUTPUT argument...)
function(glyd_example name expected)
  glyd_c_program(example_${name} ${PROJECT_SOURCE_DIR}/bindings/c/${name}.c)
  add_test(NAME example.${name} COMMAND example_${name} ${model} ${ARGN})
  if(expected)
    set_tests_properties(example.${name} PROPERTIES PASS_REGULAR_EXPRESSION "${expected}"
      FAIL_REGULAR_EXPRESSION "Sanitizer")
  endif()
endfunction()

glyd_example(hello "")
glyd_example(event_loop "4 replies finished")
glyd_example(resume "32 tokens came from the file" ${CMAKE_CURRENT_BINARY_DIR}/prompt.glydseq)
glyd_example(digits "^Pi is 3\\.[0-9][0-9][0-9][0-9][0-9]\n$")
