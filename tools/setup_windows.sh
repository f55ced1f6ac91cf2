# shellcheck shell=bash
# Building for Windows from Debian 12, and running the result under Wine.
# shellcheck source=tools/setup.sh
source "$(dirname "${BASH_SOURCE[0]}")/setup.sh"

# shellcheck disable=SC2034 # for the scripts that source this one
{
  windows_packages=(clang lld llvm g++-mingw-w64-x86-64-posix dpkg-dev)
  wine_packages=(wine wine64)
  windows_build=$build/windows
}
windows_cache=${XDG_CACHE_HOME:-$HOME/.cache}/glyd/windows

# Unpacks Debian's sources into the current folder, without changing the system's own lists.
fetch_sources() {
  local apt=(apt-get -qq "-oDir::Etc::SourceList=$PWD/sources.list" -oDir::Etc::SourceParts=-
    "-oDir::State::Lists=$PWD/lists" "-oDir::Cache=$PWD" -oAPT::Sandbox::User=root)
  mkdir -p lists/partial
  "${as_root[@]}" apt-get update -qq
  # Not from the security archive, whose mirrors may lack sources.
  # shellcheck disable=SC2016 # apt's own variables
  apt-get indextargets --format 'deb-src $(REPO_URI) $(RELEASE) $(COMPONENT)' \
    'Created-By: Packages' 'Label: Debian' | sort -u > sources.list
  "${apt[@]}" update
  "${apt[@]}" source "$@"
}

# build_library FOLDER [CMAKE_SETTING...]
build_library() {
  cmake -G Ninja -S "$1" -B "$1/built" "${windows_settings[@]}" -Wno-dev --log-level=WARNING \
    "-DCMAKE_INSTALL_PREFIX=$windows_libraries" -DCMAKE_BUILD_TYPE=Release -DCMAKE_CXX_STANDARD=20 \
    -DCMAKE_C{,XX}_FLAGS_RELEASE='-O2 -DNDEBUG -w' -DBUILD_SHARED_LIBS=OFF -DBUILD_TESTING=OFF "${@:2}"
  cmake --build "$1/built" --parallel "$(nproc)" --target install
}

# Into the current folder, which is empty.
build_libraries() {
  fetch_sources abseil highway pcre2 utf8proc xxhash mimalloc cpp-httplib googletest
  # Debian asks for libatomic, with flags that only Linux's linkers know.
  patch --reverse --strip=1 --directory abseil-*/ --input debian/patches/latomic.diff
  build_library abseil-*/ -DABSL_PROPAGATE_CXX_STD=ON
  build_library highway-*/ -DHWY_ENABLE_{CONTRIB,EXAMPLES,TESTS}=OFF
  cp -r highway-*/hwy/contrib "$windows_libraries/include/hwy"
  build_library pcre2-*/ -DPCRE2_SUPPORT_JIT=ON -DPCRE2_BUILD_{PCRE2GREP,TESTS}=OFF
  build_library utf8proc-*/
  build_library xxhash-*/cmake_unofficial -DXXHASH_BUILD_XXHSUM=OFF
  build_library mimalloc-*/ -DMI_{OVERRIDE,BUILD_SHARED,BUILD_OBJECT,BUILD_TESTS}=OFF \
    -DMI_INSTALL_TOPLEVEL=ON
  build_library googletest-*/
  cp cpp-httplib-*/httplib.h "$windows_libraries/include"
  # These are only headers, and the same on every system.
  mkdir -p "$windows_libraries/share/cmake"
  cp -r /usr/include/{nlohmann,CLI} "$windows_libraries/include"
  cp -r /usr/share/cmake/{nlohmann_json,CLI11} "$windows_libraries/share/cmake"
}

# They are built again when the way to build them changes.
windows_libraries=$windows_cache/$({
  declare -f build_library build_libraries
  grep -v '^#' "$root/cmake/windows_toolchain.cmake"
} | sha256sum | head -c 12)
windows_settings=(--toolchain "$root/cmake/windows_toolchain.cmake"
  "-DCMAKE_FIND_ROOT_PATH=$windows_libraries")

# Builds the libraries that Glyd needs, unless an earlier run has.
set_up_windows() {
  install_packages "${build_packages[@]}" "${windows_packages[@]}"
  mkdir -p "$windows_libraries"
  (
    flock 9
    [[ ! -e $windows_libraries/complete ]] || exit 0
    echo "Building Glyd's libraries for Windows, in $windows_libraries" >&2
    local work=$windows_libraries/work
    rm -rf "$work"
    mkdir "$work"
    cd "$work" || exit
    trap 'tail -n 40 "$work/log" >&2' EXIT
    build_libraries &> log < /dev/null
    trap - EXIT
    rm -r "$work"
    touch "$windows_libraries/complete"
  ) 9> "$windows_cache/lock"
}

# configure_windows [CMAKE_ARGUMENT...]: its GPU code is that of the build for Linux.
configure_windows() {
  set_up_windows
  configure "$build"
  local code=
  if grep -q '^CMAKE_CUDA_COMPILER:.*nvcc$' "$build/CMakeCache.txt" &&
    grep -q '^GLYD_CUDA:BOOL=ON$' "$build/CMakeCache.txt"; then
    compile "$build" glyd_cuda_kernels
    code=$build/kernels/glyd_cuda_kernels_code.c
  fi
  configure "$windows_build" "${windows_settings[@]}" "-DGLYD_KERNEL_CODE=$code" "$@"
}

# Makes `wine` quiet and self-contained. File names reach it as UTF-8, and its code page is 1252.
use_wine() {
  install_packages "${wine_packages[@]}"
  export WINEPREFIX=$windows_cache/wine WINEDEBUG=-all LC_ALL=C.UTF-8 \
    WINEDLLOVERRIDES='mscoree,mshtml,winemenubuilder.exe,winedbg.exe='
  mkdir -p "$windows_cache"
  # shellcheck disable=SC2016 # for the inner shell
  flock --close "$windows_cache/wine.lock" \
    sh -c 'test -e "$WINEPREFIX/system.reg" || { wineboot --init && wineserver --wait; }' >&2
}
