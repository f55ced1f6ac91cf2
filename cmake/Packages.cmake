# What cpack makes: a .deb that depends on the system's libraries, and an archive that carries them.
# For Windows, a zip file whose programs have them linked in.
set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_PACKAGE_FILE_NAME glyd-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
if(WIN32)
  set(CPACK_GENERATOR ZIP)
  set(CPACK_PACKAGE_FILE_NAME glyd-${PROJECT_VERSION}-windows-${CMAKE_SYSTEM_PROCESSOR})
endif()
set(CPACK_PACKAGE_CONTACT "The Glyd project")
set(CPACK_STRIP_FILES ON)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/AddDependencies.cmake)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION libs)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "The library, its header and the glyd command.")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")

set(CPACK_GLYD_LIBDIR ${CMAKE_INSTALL_LIBDIR})
if(GLYD_HAS_CUDA)
  # Kernels hold code from the toolkit's headers and maths library. NVIDIA's installers and its
  # wheels keep the licence in different places.
  file(GLOB CPACK_GLYD_CUDA_LICENSE ${CUDAToolkit_BIN_DIR}/../EULA.txt
    ${CUDAToolkit_BIN_DIR}/../dist-info/nvidia_cuda_runtime-*/licenses/License.txt)
  set(CPACK_GLYD_HAS_CUDA ON)
endif()
include(CPack)
