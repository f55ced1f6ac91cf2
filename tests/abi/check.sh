#!/bin/bash
# From the repository's root:
#   tests/abi/check.sh CHECK LIBRARY   runs one of the checks that CMakeLists.txt names
#   tests/abi/check.sh record          adds what is new in glyd.h to baseline.txt; tools/generate runs it
set -euo pipefail
export LC_ALL=C
library=${2-}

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

# compare HEADER BASELINE
compare() {
  local listed gone added
  listed=$(tests/abi/list.sh "$1")
  gone=$(comm -23 "$2" - <<<"$listed")
  added=$(comm -13 "$2" - <<<"$listed")
  [[ -z $gone ]] || fail "changed or removed:"$'\n'"$gone"
  [[ -z $added ]] || fail "added, but not recorded (run tools/generate):"$'\n'"$added"
}

# record_in HEADER BASELINE: it only adds lines, so it cannot hide a break.
record_in() {
  tests/abi/list.sh "$1" | sort -u -o "$2" "$2" -
}

baseline() { compare include/glyd.h tests/abi/baseline.txt; }

record() {
  record_in include/glyd.h tests/abi/baseline.txt
  baseline
}

# edit SED_SCRIPT: makes an edited header, and a baseline that lacks the edit.
edit() {
  sed -E "$1" include/glyd.h >"$scratch/glyd.h"
  if cmp -s include/glyd.h "$scratch/glyd.h"; then fail "$1 changes nothing"; fi
  tests/abi/list.sh include/glyd.h >"$scratch/baseline"
}

# verdict_is PATTERN SED_SCRIPT
verdict_is() {
  local verdict
  verdict=$(compare "$scratch/glyd.h" "$scratch/baseline" 2>&1 && echo same) || true
  [[ $verdict == "$1"* ]] || fail "after $2, expected \"$1\", not: $verdict"
}

baseline_notices_changes() {
  scratch=$(mktemp -d)
  trap 'rm -r "$scratch"' EXIT
  local script
  for script in 's/(GLYD_ERROR_BUSY) 10/\1 16/' '/glyd_cancel_trigger\(/d' 's/int64_t (timeout_ms)/int32_t \1/' \
    's/int64_t (done)/size_t \1/' 's/("top_p" +)float/\1int/' 's/"graph_nodes"/"nodes"/'; do
    edit "$script"
    record_in "$scratch/glyd.h" "$scratch/baseline"
    verdict_is "changed or removed" "$script"
  done
  for script in 's/#define GLYD_OK 0/&\nGLYD_API void glyd_more(void);/' 's/#define GLYD_OK 0/&\n#define GLYD_MORE 1/' \
    's/^ \*   "top_k" /&int\n *   "top_more" /'; do
    edit "$script"
    verdict_is "added, but not recorded" "$script"
    record_in "$scratch/glyd.h" "$scratch/baseline"
    verdict_is same "$script"
  done
  edit 's/timeout_ms/wait/'
  verdict_is same "renaming a parameter"
}

"$1"
