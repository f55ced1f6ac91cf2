# shellcheck shell=bash
# Finds each binding's toolchain, or else gets it from conda-forge where there is micromamba.
# shellcheck source=tools/setup.sh
source "$(dirname "${BASH_SOURCE[0]}")/../../tools/setup.sh"

# Outside the checkout, so that they stay in reach of `elsewhere`.
toolchains=${XDG_CACHE_HOME:-$HOME/.cache}/glyd/toolchains
export DOTNET_CLI_TELEMETRY_OPTOUT=1 DOTNET_NOLOGO=1 DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1 \
  DOTNET_GENERATE_ASPNET_CERTIFICATE=false DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE=true \
  MSBUILDDISABLENODEREUSE=1
export CGO_ENABLED=1 GOPROXY=off GOTOOLCHAIN=local

# Packaging a workspace came with Cargo 1.90.
has_rust() { cargo clippy --version && cargo fmt --version && [[ $(cargo --version) =~ \ 1\.(9[0-9]|[0-9]{3})\. ]]; }
has_go() { [[ $(go version) =~ go1\.(2[3-9]|[3-9][0-9]) ]]; }
# A later SDK would fetch .NET 8's reference assemblies from NuGet.
has_csharp() { [[ $(dotnet --version) == 8.* ]]; }

# find_toolchain LANGUAGE: puts it on PATH, or fails.
find_toolchain() {
  "has_$1" &> /dev/null && return
  local -A packages=([rust]=rust [go]=go-nocgo [csharp]=dotnet-sdk=8)
  local folder=$toolchains/$1
  if [[ ! -e $folder/complete ]]; then
    command -v micromamba > /dev/null || return
    echo "Installing ${packages[$1]}" >&2
    rm -rf "$folder"
    micromamba create --yes --quiet --prefix "$folder" --channel conda-forge "${packages[$1]}" >&2 || return
    touch "$folder/complete"
  fi
  PATH=$folder/bin:$PATH
  [[ $1 != csharp ]] || export DOTNET_ROOT=$folder/lib/dotnet PATH=$folder/lib/dotnet:$PATH
  "has_$1" > /dev/null
}

# require_toolchain LANGUAGE NAME: without it, ends the script, which is a failure in CI alone.
require_toolchain() {
  find_toolchain "$1" && return
  echo "SKIPPED: the $1 binding needs $2, which is not installed and could not be fetched." >&2
  [[ -z ${CI-} ]] || exit 1
  exit 0
}
