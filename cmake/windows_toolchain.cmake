# Builds for 64-bit Windows on Debian: clang and lld, with MinGW-w64's headers and libraries.
# GCC is not used, because on Windows it misaligns the AVX registers that it puts on the stack.
set(CMAKE_SYSTEM_NAME Windows)
set(CMAKE_SYSTEM_PROCESSOR x86_64)
set(triple x86_64-w64-mingw32)
file(GLOB gcc /usr/lib/gcc/${triple}/*-posix)

set(CMAKE_C_COMPILER clang)
set(CMAKE_CXX_COMPILER clang++)
set(CMAKE_C_COMPILER_TARGET ${triple})
set(CMAKE_CXX_COMPILER_TARGET ${triple})
set(CMAKE_RC_COMPILER ${triple}-windres)

# By itself clang would also search Linux's /usr/include.
set(CMAKE_C_FLAGS_INIT "-nostdlibinc -idirafter /usr/${triple}/include -D_WIN32_WINNT=0x0A00 \
-DWIN32_LEAN_AND_MEAN -DNOMINMAX=1 -DPCRE2_STATIC -DUTF8PROC_STATIC")
# libstdc++ was compiled with emulated thread variables, and std::call_once shares some with it.
set(CMAKE_CXX_FLAGS_INIT "${CMAKE_C_FLAGS_INIT} -femulated-tls -isystem ${gcc}/include/c++ \
-isystem ${gcc}/include/c++/${triple} -isystem ${gcc}/include/c++/backward")
# Under C++20, libstdc++ 12 defines std::type_info::operator== both in its header and in its library.
foreach(kind EXE SHARED)
  set(CMAKE_${kind}_LINKER_FLAGS_INIT
    "-fuse-ld=lld -static -pthread -L${gcc} -Wl,--allow-multiple-definition")
endforeach()

# Only what was built for Windows is found, in CMAKE_FIND_ROOT_PATH.
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
foreach(kind LIBRARY INCLUDE PACKAGE)
  set(CMAKE_FIND_ROOT_PATH_MODE_${kind} ONLY)
endforeach()
