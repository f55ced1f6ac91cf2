# What `cmake --install` writes. No file names the prefix, so the tree can be moved as a whole.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/glyd)
install(TARGETS glyd_shared EXPORT glyd INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES include/glyd.h include/glyd.hpp TYPE INCLUDE)
install(EXPORT glyd NAMESPACE glyd:: FILE glydConfig.cmake DESTINATION ${package_folder})
write_basic_package_version_file(glydConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/glydConfigVersion.cmake DESTINATION ${package_folder})

if(WIN32)
  install(FILES ${PROJECT_BINARY_DIR}/libglyd.dll.a TYPE LIB)
  if(GLYD_TOOLS)
    install(TARGETS glyd glyd-serve)
  endif()
  return()
endif()

file(RELATIVE_PATH include_from_lib ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/glyd.pc.in glyd.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/glyd.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(GLYD_TOOLS)
  file(RELATIVE_PATH lib_from_bin ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  # One search path serves both places. To change it later, CMake would pad it with empty entries,
  # which make the loader search the current folder.
  # In the archive, lib/glyd/ has the libraries that only the programs need.
  set(programs glyd glyd-bench)
  if(TARGET glyd-serve)
    list(APPEND programs glyd-serve)
  endif()
  set_target_properties(${programs} PROPERTIES BUILD_WITH_INSTALL_RPATH ON
    INSTALL_RPATH "$ORIGIN;$ORIGIN/${lib_from_bin};$ORIGIN/${lib_from_bin}/glyd")
  install(TARGETS ${programs})
endif()
