pkg_check_modules(desktop IMPORTED_TARGET gtk4>=4.6 json-glib-1.0 libcmark-gfm)
find_library(CMARK_EXTENSIONS_LIBRARY cmark-gfm-extensions)
if(NOT desktop_FOUND OR NOT CMARK_EXTENSIONS_LIBRARY)
  message(NOTICE "Glyd: not building the desktop app (it needs GTK 4, JSON-GLib and cmark-gfm)")
  return()
endif()

pkg_get_variable(compile_resources gio-2.0 glib_compile_resources)
set(resources ${CMAKE_CURRENT_BINARY_DIR}/resources.c)
add_custom_command(OUTPUT ${resources}
  COMMAND ${compile_resources} --generate-source --target=${resources} resources.xml
  DEPENDS resources.xml style.css window.ui WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})

add_executable(glyd-chat actions.c assistant.c chat.c facts.c main.c markdown.c model_list.c
  text_view.c transcript.c window.c ${resources})
target_link_libraries(glyd-chat PRIVATE glyd::glyd PkgConfig::desktop ${CMARK_EXTENSIONS_LIBRARY})
target_compile_definitions(glyd-chat PRIVATE GDK_VERSION_MIN_REQUIRED=GDK_VERSION_4_6)
