#!/bin/bash
# Usage, from the repository's root: tests/abi/check.sh CHECK LIBRARY
set -euo pipefail
export LC_ALL=C
library=$2

fail() {
  echo "$*" >&2
  exit 1
}

header() {
  local strict=(-Wall -Wextra -Werror -pedantic-errors -fsyntax-only)
  "${CC:-cc}" -std=c99 -Wstrict-prototypes "${strict[@]}" -x c include/glyd.h
  "${CXX:-c++}" -std=c++11 "${strict[@]}" -x c++ include/glyd.h
}

library() {
  # It exports the header's functions, under their version, and nothing else.
  diff <(tests/abi/list.sh include/glyd.h | sed -nE 's/^function .* (glyd_\w+)\(.*/\1@@GLYD_0/p' | sort) \
    <(nm -D --defined-only "$library" | awk '$3 != "GLYD_0" { print $3 }' | sort)
  local dynamic
  dynamic=$(readelf -d "$library")
  grep -qF 'soname: [libglyd.so.0]' <<<"$dynamic" || fail "the SONAME is not libglyd.so.0"
  if grep -E 'NEEDED.*lib(cuda|cublas)' <<<"$dynamic"; then fail "it would not load without CUDA"; fi
}

# What the baseline has and the given header lacks.
missing_from() {
  tests/abi/list.sh "$1" | comm -23 tests/abi/baseline.txt -
}

baseline() {
  local missing
  missing=$(missing_from include/glyd.h)
  [[ -z $missing ]] || fail "changed or removed:"$'\n'"$missing"
}

after_edit() {
  sed -E "$1" include/glyd.h >"$scratch"
  if cmp -s include/glyd.h "$scratch"; then fail "$1 changes nothing"; fi
  missing=$(missing_from "$scratch")
}

baseline_notices_changes() {
  scratch=$(mktemp)
  trap 'rm "$scratch"' EXIT
  for edit in 's/(GLYD_ERROR_BUSY) 10/\1 16/' '/glyd_cancel_trigger\(/d' 's/int64_t (timeout_ms)/int32_t \1/' \
    's/int64_t (done)/size_t \1/' 's/("top_p" +)float/\1int/' 's/"graph_nodes"/"nodes"/'; do
    after_edit "$edit"
    [[ -n $missing ]] || fail "$edit went unnoticed"
  done
  for edit in 's/#define GLYD_OK 0/&\nGLYD_API void glyd_more(void);\n#define GLYD_MORE 1/' 's/timeout_ms/wait/'; do
    after_edit "$edit"
    [[ -z $missing ]] || fail "$edit is no break, but was taken for one"
  done
}

"$1"
