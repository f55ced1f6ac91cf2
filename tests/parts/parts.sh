# shellcheck shell=bash
# Runs the parts of tools/test, and then says what failed and what was skipped.

skips_script=$(realpath "$(dirname "${BASH_SOURCE[0]}")/skips.py")
failed=()

# start_parts FOLDER: each part's output is kept there, in a file of its name.
start_parts() {
  part_logs=$1
  rm -rf "$part_logs"
  mkdir -p "$part_logs"
}

# shown_and_kept LOG COMMAND...: tee would also wait for any daemon that the command leaves behind.
shown_and_kept() {
  touch "$1"
  {
    local running=$BASHPID
    tail --lines +1 --follow --sleep-interval 0.1 --pid "$running" "$1" &
    "${@:2}" &>> "$1"
  } | cat
  return "${PIPESTATUS[0]}"
}

# part NAME COMMAND...
part() {
  local start=$SECONDS
  echo "== $1"
  shown_and_kept "$part_logs/$1" "${@:2}" || failed+=("$1")
  echo "== $1 took $((SECONDS - start)) s"
}

# ctest_part BUILD ARGUMENT...: only ctest's own log has the output of the tests that skip.
ctest_part() {
  local start=$SECONDS log=$1/Testing/Temporary/LastTest.log
  rm -f "$log"
  echo "== ctest"
  ctest --test-dir "$@" || failed+=(ctest)
  [[ ! -f $log ]] || cp "$log" "$part_logs/ctest"
  echo "== ctest took $((SECONDS - start)) s"
}

# skip_part NAME REASON
skip_part() { echo "SKIPPED: $2" >> "$part_logs/$1"; }

# cannot_test NAME REASON: CI must run every part.
cannot_test() {
  if [[ -n ${CI-} ]]; then failed+=("$1: $2"); else skip_part "$@"; fi
}

end_parts() {
  python3 -B "$skips_script" "$part_logs"
  ((${#failed[@]} == 0)) || printf 'FAILED: %s\n' "${failed[@]}"
  ((${#failed[@]} == 0))
}
