#!/usr/bin/env bash
# One shard of a fuzz job, or the merge of all of them. Both schedulers' recipes call this.
#
#   ci/fuzz.sh run RESULTS SEED I/N [FLAG]...   runs a shard into RESULTS/shard-I, or resumes it
#   ci/fuzz.sh merge RESULTS [FLAG]...          merges RESULTS/shard-* into RESULTS/merged
#
# Flags go to convcheck, which is $CONVCHECK or build/convcheck. The exit code is convcheck's.
set -euo pipefail

convcheck=${CONVCHECK:-$(dirname "$0")/../build/convcheck}

if [[ ${1-} == run && $# -ge 4 ]]; then
  out=$2/shard-${4%/*}
  flags=(--seed "$3" --shard "$4" --out "$out" "${@:5}")
  # A scheduler that preempts a job starts it again with the same arguments.
  [[ ! -e $out/summary.json ]] || flags+=(--resume)
  if [[ ${GITHUB_ACTIONS-} == true ]]; then
    # The log quotes the backend, whose text must not be taken for workflow commands. They stay off
    # until the token is printed.
    token=$(cat /proc/sys/kernel/random/uuid)
    echo "::stop-commands::$token"
    trap 'echo "::$token::"' EXIT
    "$convcheck" fuzz "${flags[@]}"
  else
    exec "$convcheck" fuzz "${flags[@]}"
  fi
elif [[ ${1-} == merge && $# -ge 2 ]]; then
  flags=(--out "$2/merged" --overwrite "${@:3}")
  [[ ${GITHUB_ACTIONS-} != true ]] || flags+=(--github)
  exec "$convcheck" report "$2"/shard-* "${flags[@]}"
else
  echo "usage: $0 run RESULTS SEED I/N [FLAG]... | merge RESULTS [FLAG]..." >&2
  exit 2
fi
