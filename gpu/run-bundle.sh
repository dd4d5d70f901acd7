#!/usr/bin/env bash
# run.sh [--require-gpu] [OUT [SECONDS]]: checks cuDNN, XLA and PyTorch on the GPU for about SECONDS
# (default 480), on every core. Reports go to OUT (default ./convcheck-gpu-results), and a copy of
# them to OUT.tar.gz, which is renewed as the run goes on.
#
# If the GPU cannot be opened it says why, and exits 77: at once with --require-gpu or on a machine
# that has one, and otherwise after planning without it. The exit code is 1 if any step found or
# failed something, else the first that is not 0.
set -uo pipefail

required=false
if [[ -e /dev/nvidiactl ]]; then required=true; fi
if [[ ${1:-} == --require-gpu ]]; then
  required=true
  shift
fi
here=$(cd "$(dirname "$0")" && pwd)
out=$(realpath -m -- "${1:-convcheck-gpu-results}")
seconds=${2:-480}
convcheck=$here/bin/convcheck
cores=$(nproc)
if [[ ! $seconds =~ ^[1-9][0-9]*$ ]]; then
  echo "SECONDS must be a whole number above 0, not '$seconds'" >&2
  exit 2
fi
if [[ -e $out/log.txt || -e $out.tar.gz ]]; then
  echo "$out holds an earlier run: name another folder" >&2
  exit 2
fi
mkdir -p "$out" || exit 2

# The libraries of NVIDIA's Python wheels come after any that the caller has chosen.
python=${CONVCHECK_PYTHON:-python3}
wheels=$("$python" -c '
import glob, sys
print(":".join(d for p in sys.path if p for d in glob.glob(glob.escape(p) + "/nvidia/*/lib")))' 2>/dev/null)
export LD_LIBRARY_PATH=$here/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}${wheels:+:$wheels}

say() { echo "$*" | tee -a "$out/log.txt"; }

# Reports are replaced atomically, so those in the archive are whole even if tar meets a change.
pack() {
  tar -C "$(dirname "$out")" -czf "$out.partial" -- "$(basename "$out")" 2>/dev/null
  (($? <= 1)) && mv "$out.partial" "$out.tar.gz"
}

# start NAME LIMIT COMMAND...: in the background. At its limit the command gets SIGTERM, on which
# convcheck writes its reports.
declare -A running
start() {
  local name=$1 limit=$2
  shift 2
  timeout --preserve-status --kill-after=10 "$limit" "$@" >"$out/$name.txt" 2>&1 &
  running[$name]=$!
}

status=0
finish() {
  local name code ticks=0
  for name in "${!running[@]}"; do
    while kill -0 "${running[$name]}" 2>/dev/null; do
      if ((ticks++ % 50 == 0)); then pack; fi
      sleep 0.2
    done
    wait "${running[$name]}"
    code=$?
    unset "running[$name]"
    if ((code == 1 || status == 0)); then status=$code; fi
    say "$name (exit code $code): $(tail -n 1 "$out/$name.txt")"
  done
}

trap pack EXIT
trap 'kill "${running[@]}" 2>/dev/null; finish; exit 143' TERM INT HUP

# part PERCENT: of the time, in seconds.
part() { echo $(((seconds * $1 + 99) / 100)); }
# For a step that ends by itself, and shows nothing if it is cut off before it has started cuDNN.
ample() { echo $(($(part "$1") > 30 ? $(part "$1") : 30)); }
# share PERCENT: of the cores.
share() { echo $(((cores * $1 + 99) / 100)); }

known=(--reduce-time 10s)
for file in "$here"/corpus/{cudnn,torch,xla}*.waivers; do known+=(--waivers "$file"); done

# campaign NAME SECONDS JOBS FLAG...
campaign() {
  start "$1" $(($2 + 40)) "$convcheck" fuzz --time "$2s" --jobs "$3" --out "$out/$1" \
    "${known[@]}" "${@:4}"
}

if ! "$convcheck" backends --backend cudnn 2>&1 | tee -a "$out/log.txt"; then
  if [[ $required == true ]]; then exit 77; fi
  campaign plan "$seconds" "$cores" --backend cudnn-plan
  finish
  exit $((status == 0 ? 77 : status))
fi

chosen=("$here"/cover/*.hlo)
start cover "$(ample 30)" "$convcheck" fuzz --backend cudnn --from "$here/cover" --seed 1 \
  --cases "${#chosen[@]}" --jobs "$cores" --out "$out/cover" "${known[@]}"
finish

start reported "$(part 20)" "$convcheck" replay "$here/corpus/reported" --backend cudnn \
  --out "$out/reported" "${known[@]:2}"
start contracts "$(part 20)" "$convcheck" conform --backend cudnn --group numerics --group memory \
  --compile-share 25 --jobs "$(share 60)" --out "$out/contracts" "${known[@]}"
export CONVCHECK_CUDNN_PLUGIN=$here/bin/libconvcheck_cudnn.so
for test in $("$here/bin/gpu_test" --gtest_filter='CudnnGpu.*' --gtest_list_tests | grep '^  '); do
  start "test-$test" "$(ample 20)" "$here/bin/gpu_test" --gtest_filter="CudnnGpu.$test"
done
has_jax=false
if JAX_PLATFORMS=cuda "$convcheck" backends --backend xla 2>&1 | tee -a "$out/log.txt"; then
  has_jax=true
  JAX_PLATFORMS=cuda start tf32 "$(part 20)" "$convcheck" replay "$here/corpus/tf32" \
    --backend xla --out "$out/tf32"
else
  status=$((status == 0 ? 77 : status))
fi
finish

torch=(--backend torch --device 0)
has_torch=false
if "$convcheck" backends "${torch[@]}" 2>&1 | tee -a "$out/log.txt"; then has_torch=true; fi

least=$((seconds < 10 ? seconds : 10))
rest=$((seconds - SECONDS > least ? seconds - SECONDS : least))
for_cudnn=85
if [[ $has_jax == true ]]; then
  JAX_PLATFORMS=cuda campaign xla "$rest" "$(share 30)" --backend xla
  for_cudnn=$((for_cudnn - 30))
fi
if [[ $has_torch == true ]]; then
  campaign torch "$rest" "$(share 15)" "${torch[@]}"
  for_cudnn=$((for_cudnn - 15))
else
  say "torch: not checked"
fi
campaign campaign "$rest" "$(share "$for_cudnn")" --backend cudnn
campaign converted "$rest" "$(share 12)" --backend group-converter+cudnn
finish

"$convcheck" report "$out"/{cover,reported,campaign} --out "$out/all" >"$out/all.txt" 2>&1
say "cudnn:$(grep -m 1 '^  engines' "$out/all.txt")"
say "chosen without a GPU: $(cat "$here/cover.txt")"
exit "$status"
