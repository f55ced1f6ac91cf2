#!/bin/sh
# Runs a compiler. ptxas gives only a notice (C75xx) when it serialises wgmma or ignores setmaxnreg,
# though the kernel is then far slower, so here that fails the build.
output=$("$@" 2>&1)
status=$?
[ -z "$output" ] || printf '%s\n' "$output" >&2
case $output in *'(C75'*) exit 1 ;; esac
exit $status
