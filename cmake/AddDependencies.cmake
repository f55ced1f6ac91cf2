# cpack runs this on the staged files. It adds the licence of all that a package holds of other
# projects, and to the archive the shared libraries that not every Linux has.
set(prefix ${CPACK_TEMPORARY_DIRECTORY}${CPACK_PACKAGING_INSTALL_PREFIX})
set(libdir ${prefix}/${CPACK_GLYD_LIBDIR})
set(licenses ${prefix}/share/doc/glyd/licenses)
file(MAKE_DIRECTORY ${licenses})

# Debian's copyright files refer to the texts of common licences, so those come along.
function(add_license package)
  set(copyright /usr/share/doc/${package}/copyright)
  file(COPY_FILE ${copyright} ${licenses}/${package}.txt)
  file(READ ${copyright} text)
  string(REGEX MATCHALL "/usr/share/common-licenses/[A-Za-z0-9.-]*[A-Za-z0-9]" common "${text}")
  foreach(license IN LISTS common)
    cmake_path(GET license FILENAME name)
    file(COPY_FILE ${license} ${licenses}/${name})
  endforeach()
endfunction()

function(bundle library folder)
  cmake_path(GET library FILENAME name)
  file(MAKE_DIRECTORY ${folder})
  file(COPY_FILE ${library} ${folder}/${name})
  execute_process(COMMAND dpkg-query --search */lib/*/${name}
    OUTPUT_VARIABLE owner COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCH "^[^:]+" package "${owner}")
  add_license(${package})
endfunction()

# Compiled in from headers, in whole or in part.
foreach(package nlohmann-json3-dev libcli11-dev libabsl-dev libhwy-dev)
  add_license(${package})
endforeach()
if(CPACK_GENERATOR STREQUAL "ZIP")
  foreach(package libpcre2-dev libutf8proc-dev libxxhash-dev libmimalloc-dev libcpp-httplib-dev
      mingw-w64-common gcc-mingw-w64-base)
    add_license(${package})
  endforeach()
endif()
if(CPACK_GLYD_HAS_CUDA)
  if(NOT CPACK_GLYD_CUDA_LICENSE)
    message(FATAL_ERROR "The CUDA Toolkit has no EULA.txt, which a package must carry")
  endif()
  list(GET CPACK_GLYD_CUDA_LICENSE 0 license)
  file(COPY_FILE ${license} ${licenses}/cuda-toolkit.txt)
endif()

if(CPACK_GENERATOR STREQUAL "TGZ")
  # The C and C++ run-time libraries stay the system's: an older copy would break the host's others.
  set(system "^(ld-linux.*|lib(c|m|dl|rt|pthread|gcc_s|stdc\\+\\+|glyd))\\.so")
  file(GET_RUNTIME_DEPENDENCIES RESOLVED_DEPENDENCIES_VAR libraries
    LIBRARIES ${libdir}/libglyd.so PRE_EXCLUDE_REGEXES ${system})
  file(GLOB programs ${prefix}/bin/*)
  file(GET_RUNTIME_DEPENDENCIES RESOLVED_DEPENDENCIES_VAR others
    EXECUTABLES ${programs} PRE_EXCLUDE_REGEXES ${system})
  foreach(library IN LISTS libraries)
    bundle(${library} ${libdir})
  endforeach()

  # Applications search lib/, where the programs' OpenSSL or zlib would replace the system's.
  foreach(library IN LISTS others)
    cmake_path(GET library FILENAME name)
    if(NOT EXISTS ${libdir}/${name})
      bundle(${library} ${libdir}/glyd)
    endif()
  endforeach()

  file(GLOB libraries ${libdir}/*.so.*)
  execute_process(COMMAND patchelf --set-rpath $ORIGIN ${libraries} COMMAND_ERROR_IS_FATAL ANY)
  file(GLOB others ${libdir}/glyd/*)
  execute_process(COMMAND patchelf --set-rpath $ORIGIN:$ORIGIN/.. ${others} COMMAND_ERROR_IS_FATAL ANY)
endif()
