foreach(name schema_bench schema_probe)
  add_executable(${name} EXCLUDE_FROM_ALL ${name}.cc)
  target_link_libraries(${name} PRIVATE glyd_templates glyd_tokenizer)
endforeach()
