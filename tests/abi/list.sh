#!/bin/bash
# Lists the ABI that a header declares, one item a line.
set -euo pipefail
export LC_ALL=C
header=$1

declarations() {
  # Parameter names are no part of the ABI.
  "${CC:-cc}" -E -P -x c "$header" | tr '\n;' ' \n' | grep glyd_ |
    sed -E 's/__attribute__\(\(visibility\("default"\)\)\)/function/; s/ *\* */* /g; s/ +/ /g
            s/\* \*/**/g; s/\(\* (\w+)\)/(*\1)/; s/ \w+([,)])/\1/g; s/^ //'
}

constants() {
  "${CC:-cc}" -E -dM -x c "$header" | sed -nE 's/^#define (GLYD_\w+ [-(0-9].*)/constant \1/p'
}

keys() {
  awk 'match($0, /[A-Z][a-z]+ (options|facts)[:,]/) { group = tolower(substr($0, RSTART, RLENGTH - 1)) }
       /^ \*   "/ { print "key", group, $2, $3 }' "$header"
}

{ declarations; constants; keys; } | sort
