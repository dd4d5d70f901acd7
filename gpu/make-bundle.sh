#!/usr/bin/env bash
# make-bundle.sh BUILD OUTPUT.tar.gz [FLAG...]: packs a build for a GPU machine that has no packages
# and no network. The flags go to `convcheck cover`, which chooses the cases to run first: name the
# card with `--option card=b200`. `cmake --build build --target bundle` calls this.
set -euo pipefail

build=$1
source=$(dirname "$0")/..
staging=$(mktemp -d)
trap 'rm -rf "$staging"' EXIT
bundle=$staging/convcheck-gpu
mkdir -p "$bundle/bin/python" "$bundle/lib"

cp "$build"/{convcheck,libconvcheck_cudnn.so,tests/gpu/gpu_test} "$build"/*.py "$bundle/bin"
cp -rL "$build/python/convcheck" "$bundle/bin/python"
strip "$bundle"/bin/{convcheck,libconvcheck_cudnn.so,gpu_test}
# The C and C++ runtimes, CUDA and cuDNN are the machine's own.
ldd "$bundle"/bin/{convcheck,gpu_test} | awk '$1 ~ /^lib(absl|gtest|gmock|glib|pcre|pugixml)/ { print $3 }' |
  sort -u | xargs -r cp -L -t "$bundle/lib"
cp -r "$source/corpus" "$bundle"
cp "$source/gpu/run-bundle.sh" "$bundle/run.sh"
(cd "$bundle" && bin/convcheck cover --jobs "$(nproc)" --out cover "${@:3}" | tee cover.txt)
tar -C "$staging" -czf "$2" convcheck-gpu
echo "wrote $2"
