# shellcheck shell=bash
# What tools/run, tools/test and .ci/run share. Progress goes to stderr, so stdout is the result's.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=$root/build
model=HuggingFaceTB/SmolLM2-135M-Instruct

# Installs those of the named Debian packages that are missing.
install_packages() {
  if ! command -v apt-get > /dev/null; then
    echo "This system has no apt. The build needs what Debian calls: $*" >&2
    return
  fi
  local package missing=() as_root=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2> /dev/null) == installed* ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || as_root=(sudo)
  echo "Installing ${missing[*]}" >&2
  "${as_root[@]}" apt-get update -qq >&2 < /dev/null
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2 < /dev/null
}

install_build_packages() {
  install_packages build-essential cmake ninja-build pkg-config libabsl-dev libmimalloc-dev \
    libgtest-dev libgmock-dev libhwy-dev nlohmann-json3-dev libpcre2-dev libutf8proc-dev \
    libxxhash-dev libcli11-dev python3-venv ca-certificates locales
}

# python_tool PROGRAM REQUIREMENT: installs the package in build/venv, unless its program is there.
python_tool() {
  [[ -x $build/venv/bin/pip ]] || python3 -m venv "$build/venv" >&2
  [[ -x $build/venv/bin/$1 ]] ||
    "$build/venv/bin/pip" install --quiet --disable-pip-version-check "$2" >&2
}

# configure FOLDER [CMAKE_ARGUMENT...]. A folder that is configured keeps its generator.
configure() {
  local folder=$1
  shift
  if (($#)) || [[ ! -f $folder/cmake_install.cmake ]]; then
    CMAKE_GENERATOR=Ninja cmake -S "$root" -B "$folder" "$@" >&2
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
  python_tool hf 'huggingface_hub>=1'
  model_folder=$("$build/venv/bin/hf" download --quiet "$model" "${files[@]}" < /dev/null)
  ln -sfn "$model_folder" "$build/model"
}
