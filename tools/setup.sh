# shellcheck shell=bash
# What the scripts in tools/ and .ci/ share. Progress goes to stderr, so stdout is the result's.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=$root/build
model=HuggingFaceTB/SmolLM2-135M-Instruct
hf_package='huggingface_hub==2.*'

# shellcheck disable=SC2034 # for the scripts that source this one
{
  build_packages=(build-essential cmake ninja-build pkg-config libabsl-dev libmimalloc-dev
    libgtest-dev libgmock-dev libhwy-dev nlohmann-json3-dev libpcre2-dev libutf8proc-dev
    libxxhash-dev libcli11-dev libedit-dev libcpp-httplib-dev ccache python3-venv ca-certificates locales)
  packaging_packages=(dpkg-dev file patchelf)
  test_packages=("${packaging_packages[@]}" git bubblewrap qemu-user libgtk-4-dev xvfb xauth xdotool
    dbus at-spi2-core python3-gi gir1.2-atspi-2.0 librsvg2-common fonts-dejavu-core
    libjson-glib-dev libcmark-gfm-dev libcmark-gfm-extensions-dev xclip)
}

as_root=()
((EUID == 0)) || as_root=(sudo)

# Installs those of the named Debian packages that are missing.
install_packages() {
  if ! command -v apt-get > /dev/null; then
    echo "This system has no apt. The build needs what Debian calls: $*" >&2
    return
  fi
  local package missing=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2> /dev/null) == installed* ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  echo "Installing ${missing[*]}" >&2
  # Scripts that run side by side take turns at apt.
  mkdir -p "$build"
  local apt=(flock "$build/apt.lock" "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get)
  "${apt[@]}" update -qq >&2 < /dev/null
  "${apt[@]}" install -y -qq --no-install-recommends "${missing[@]}" >&2 < /dev/null
}

# python_tool PROGRAM REQUIREMENT: installs the package in build/venv, unless its program is there.
python_tool() {
  [[ -x $build/venv/bin/pip ]] || python3 -m venv "$build/venv" >&2
  [[ -x $build/venv/bin/$1 ]] ||
    "$build/venv/bin/pip" install --quiet --disable-pip-version-check "$2" >&2
}

# configure FOLDER [CMAKE_ARGUMENT...]. A folder that is configured keeps its generator and its
# use of ccache.
configure() {
  local folder=$1
  shift
  if (($#)) || [[ ! -f $folder/cmake_install.cmake ]]; then
    local launcher=
    ! command -v ccache > /dev/null || launcher="env;CCACHE_BASEDIR=$root;CCACHE_DEPEND=1;ccache"
    env CMAKE_GENERATOR=Ninja CMAKE_{C,CXX,CUDA}_COMPILER_LAUNCHER="$launcher" \
      cmake -S "$root" -B "$folder" "$@" >&2
  fi
}

# Batches (cmake/Batches.cmake) take a third off a first build. These are all targets but the tests.
first_batches='^glyd'

# Only a new build/ gets batches, so that nothing which is built already is built again.
configure_for_a_first_run() {
  if [[ ! -f $build/cmake_install.cmake ]] && command -v python3 > /dev/null; then
    configure "$build" -DGLYD_BATCH="$first_batches"
  else
    configure "$build"
  fi
}

# What is shipped or measured is compiled file by file.
configure_for_release() {
  if grep -qsxF "GLYD_BATCH:STRING=$first_batches" "$build/CMakeCache.txt"; then
    configure "$build" -UGLYD_BATCH
  else
    configure "$build"
  fi
}

# compile FOLDER [TARGET...]
compile() {
  cmake --build "$1" --parallel "$(nproc)" ${2:+--target "${@:2}"} >&2 < /dev/null
}

# Sets model_folder, downloading the model into the Hugging Face cache unless it is there.
fetch_model() {
  local files=(config.json generation_config.json model.safetensors tokenizer.json
    tokenizer_config.json special_tokens_map.json)
  local file
  model_folder=$(readlink -e "$build/model" || true)
  for file in "${files[@]}"; do
    [[ -f $model_folder/$file ]] || model_folder=
  done
  [[ -z $model_folder ]] || return 0
  python_tool hf "$hf_package"
  # One file at a time needs no listing of the repository, which not every mirror serves.
  for file in "${files[@]}"; do
    model_folder=$("$build/venv/bin/hf" download --quiet "$model" "$file" < /dev/null)
  done
  model_folder=${model_folder%/*}
  ln -sfn "$model_folder" "$build/model"
}

# elsewhere COMMAND...: runs it with the checkout, and so the build tree, out of reach.
elsewhere() {
  bwrap --dev-bind / / --tmpfs "$root" --die-with-parent "$@"
}

# git_url FOLDER: makes a repository of the working tree in a new folder, and prints its URL.
git_url() {
  local git=(git --git-dir "$1/.git" --work-tree "$root")
  git init --quiet --initial-branch main "$1"
  "${git[@]}" add --all
  "${git[@]}" -c user.name=test -c user.email=test@example.invalid -c commit.gpgsign=false \
    commit --quiet --message "The working tree"
  echo "file://$1"
}

# Lets CMake builds of a clone, wherever it is, take their objects from $build through ccache. The
# files for that go in a new folder, which outlasts `elsewhere`: the named one, or a temporary one.
use_compiler_cache() {
  local folder=${1:-$(mktemp -d)}
  mkdir -p "$folder"
  cp "$root/cmake/compile_clone.sh" "$folder"
  sed -nE 's/^(GLYD_(CUDA|CUDA_ARCHITECTURES|WERROR)):(\w+)=(.*)/set(\1 "\4" CACHE \3 "")/p' \
    "$build/CMakeCache.txt" > "$folder/settings.cmake"
  export CMAKE_GENERATOR=Ninja CMAKE_TOOLCHAIN_FILE=$folder/settings.cmake
  export CMAKE_{C,CXX,CUDA}_COMPILER_LAUNCHER="$folder/compile_clone.sh"
}
