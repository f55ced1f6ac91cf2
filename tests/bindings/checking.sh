# shellcheck shell=bash
# What the bindings' checks share. Each takes the folder of the unpacked relocatable archive.
# shellcheck source=bench/bindings/toolchains.sh
source "$(dirname "${BASH_SOURCE[0]}")/../../bench/bindings/toolchains.sh"

if [[ ! -f ${1-}/lib/libglyd.so ]]; then
  echo "usage: $0 FOLDER, where the archive of tools/package is unpacked" >&2
  exit 2
fi
conformance=$root/tests/bindings
tiny=$root/tests/data/chat_model
work=$build/bindings
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir -p "$work" "$build/packages"

# Outside the checkout, so that it stays in reach of `elsewhere`.
archive=$scratch/glyd
cp -a "$1/." "$archive"

step() { echo "-- $* (at $SECONDS s)"; }

# refuses COMPLAINT COMMAND...: shows that a check can fail.
refuses() {
  local complaints
  if complaints=$("${@:2}" 2>&1) || ! grep -qE "$1" <<< "$complaints"; then
    echo "${*:2} did not say: $1" >&2
    exit 1
  fi
}

# compile_c NAME: builds one of this folder's programs in $scratch.
compile_c() {
  cc -std=c11 -D_POSIX_C_SOURCE=200809L -Wall -Wextra -Werror -O1 -pthread "$conformance/$1.c" \
    -I"$archive/include" -L"$archive/lib" -lglyd -Wl,-rpath,"$archive/lib" -o "$scratch/$1"
}

# with_cache COMMAND...: its Hugging Face cache holds some/tiny, and some/partial with no weights.
with_cache() {
  local name
  for name in tiny partial; do
    mkdir -p "$scratch/hub/models--some--$name"/{refs,snapshots/0}
    echo 0 > "$scratch/hub/models--some--$name/refs/main"
  done
  cp "$tiny"/* "$scratch/hub/models--some--tiny/snapshots/0"
  cp "$tiny/config.json" "$scratch/hub/models--some--partial/snapshots/0"
  HF_HUB_CACHE=$scratch/hub "$@"
}

# run_cases NAME RUNNER...
run_cases() {
  local folder=$scratch/cases/$1
  mkdir -p "$folder"
  cp -r "$tiny" "$folder/tiny"
  cp -r "$tiny" "$folder/模型 é"
  cp "$conformance/tools_template.jinja" "$folder/模型 é/chat_template.jinja"
  (cd "$folder" && timeout 120 "${@:2}") < "$conformance/cases.txt" > "$scratch/$1.out"
}

# conforms NAME RUNNER...: it gives what the cases expect, and the same as C.
conforms() {
  step "conformance"
  compile_c runner
  run_cases c "$scratch/runner"
  run_cases "$@"
  python3 "$conformance/compare.py" "$scratch/c.out" "$scratch/$1.out"
}

# sample PAGE LANGUAGE: prints the page's first block of code in that language.
sample() {
  awk -v fence="\`\`\`$2" 'inside && /^```/ { exit } inside; $0 == fence { inside = 1 }' "$root/docs/$1"
}

# samples PAGE FENCE: prints all of the page's blocks of that kind.
samples() {
  awk -v fence="\`\`\`$2" '/^```/ { inside = $0 == fence; next } inside' "$root/docs/$1"
}

# whole_program PAGE LANGUAGE LINE: prints the page's program, with its samples before that line.
whole_program() {
  sample "$1" "$2" | awk -v end="$3" '$0 == end { exit } 1'
  samples "$1" "$2 continued"
  sample "$1" "$2" | awk -v end="$3" '$0 == end { reached = 1 } reached'
}

# Enters an empty folder outside the checkout, in which the manual's model has its usual name.
enter_project() {
  local model_folder=${GLYD_TEST_MODEL-}
  [[ -n $model_folder ]] || fetch_model
  model_folder=$(cd "$root" && realpath "$model_folder")
  mkdir -p "$scratch/$1/${model%/*}"
  ln -s "$model_folder" "$scratch/$1/$model"
  cd "$scratch/$1" || exit
}

# answers COMMAND...: runs the manual's program with the checkout out of reach.
answers() {
  local reply
  reply=$(elsewhere env -u LD_LIBRARY_PATH "$@")
  echo "$reply"
  grep -q Paris <<< "$reply"
}

# stand_in NAME KIND: gives that name to the manual's model with the files of stand_ins/KIND.
stand_in() {
  mkdir -p "$1"
  ln -sf "$PWD/$model"/* "$1"
  cp -r "$conformance/stand_ins/$2/." "$1"
}

# samples_print COMMAND...: runs a whole_program in a folder that enter_project made.
samples_print() {
  local printed expected
  stand_in Qwen/Qwen3-0.6B chat
  stand_in Qwen/Qwen3-Embedding-0.6B embedding
  printed=$("$@")
  echo "$printed"
  for expected in Paris Rome Madrid Tokyo '^[1-9][0-9]+ tokens came from the file' '^She lives in .' \
    '^The model called weather for .' '^The best match: The ferry leaves at four'; do
    grep -qE "$expected" <<< "$printed" || { echo "The samples did not print $expected" >&2 && return 1; }
  done
}

# samples_run COMMAND...: the same, with the checkout out of reach.
samples_run() { samples_print answers "$@"; }

# notes_run SOURCE COMMAND...: checks "chat with my notes", in a folder that enter_project made.
notes_run() {
  (($(wc -l < "$1") < 120)) || { echo "$1 must have fewer than 120 lines" >&2 && return 1; }
  stand_in small_context chat
  sed --in-place -E 's/("max_position_embeddings": )[0-9]+/\1640/' small_context/config.json
  stand_in embedder embedding
  elsewhere env -u LD_LIBRARY_PATH python3 - "${@:2}" small_context embedder < "$conformance/notes_session.py"
}
