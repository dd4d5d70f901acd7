#!/usr/bin/env bash
# Installs the dependencies, builds everything and runs the default tests. Arguments go to CMake.
set -euo pipefail
cd "$(dirname "$0")/.."

ci/setup.sh
cmake -G Ninja -B build "$@"
cmake --build build --parallel "$(nproc)"
ctest --test-dir build --parallel "$(nproc)" --label-exclude large --output-on-failure \
  --output-junit ctest.xml
