pkg_check_modules(gtk4 IMPORTED_TARGET gtk4>=4.6)
if(NOT gtk4_FOUND)
  message(NOTICE "Glyd: not building the desktop app (no GTK 4)")
  return()
endif()

pkg_get_variable(compile_resources gio-2.0 glib_compile_resources)
set(resources ${CMAKE_CURRENT_BINARY_DIR}/resources.c)
add_custom_command(OUTPUT ${resources}
  COMMAND ${compile_resources} --generate-source --target=${resources} resources.xml
  DEPENDS resources.xml style.css window.ui WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})

add_executable(glyd-chat assistant.c main.c transcript.c window.c ${resources})
target_link_libraries(glyd-chat PRIVATE glyd::glyd PkgConfig::gtk4)
target_compile_definitions(glyd-chat PRIVATE GDK_VERSION_MIN_REQUIRED=GDK_VERSION_4_6)
