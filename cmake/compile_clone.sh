#!/usr/bin/env bash
# A compiler launcher for tests that build a clone of Glyd once. ccache knows a source by its path
# from the current folder, so this compiles from the clone's build/, as the checkout's build does.
set -euo pipefail
clone=
command=()
previous=
for argument in "$@"; do
  [[ $argument != -I* || ! -f ${argument#-I}/include/glyd.h ]] || clone=${argument#-I}
  [[ ! $previous =~ ^-(o|MF)$ || $argument == /* ]] || argument=$PWD/$argument
  command+=("$argument")
  previous=$argument
done
[[ -n $clone ]] || exec "$@"
mkdir -p "$clone/build"
cd "$clone/build"
CCACHE_BASEDIR=$clone CCACHE_DEPEND=1 exec ccache "${command[@]}"
