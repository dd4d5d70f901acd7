#!/usr/bin/env bash
# Installs the Python tools and the other library versions that .ci/run uses, into build/tools.
set -euo pipefail
tools=$(realpath -m "$(dirname "$0")/../build/tools")

# once NAME FUNCTION: fills the folder of that name, unless a run of this very script has.
once() {
  local folder=$tools/$1
  cmp -s "$0" "$folder/installed-by" && return
  rm -rf "$folder"
  "$2" "$folder"
  cp "$0" "$folder/installed-by"
}

# add_jax FOLDER VERSION: with the CUDA plugin, which compiles without NVIDIA's libraries.
add_jax() {
  "$1/bin/pip" install -q "jax==$2" "jaxlib==$2"
  "$1/bin/pip" install -q --no-deps "jax-cuda13-plugin==$2" "jax-cuda13-pjrt==$2"
}

python() {
  /usr/bin/python3 -m venv "$1"
  "$1/bin/pip" install -q ruff==0.17.8 mypy==2.5.0
  add_jax "$1" 0.10.2
  command -v ptxas >/dev/null || "$1/bin/pip" install -q nvidia-cuda-nvcc
}

# What Debian 12 lacks. A newer jaxlib needs a newer Python.
newer() {
  micromamba create -q -y -p "$1" -c conda-forge actionlint onednn=3.13.4 python=3.12 pip
  "$1/bin/pip" install -q jax==0.12.2 jaxlib==0.12.2
}

# The CUDA plugin is released after jaxlib.
newest_plugin() {
  "$tools/newer/bin/python" -m venv "$1"
  add_jax "$1" 0.12.1
  command -v ptxas >/dev/null || "$1/bin/pip" install -q nvidia-cuda-nvcc
}

newest_cudnn() {
  "$tools/python/bin/pip" install -q --no-deps --target "$1" nvidia-cudnn-cu13==9.29.0.40
}

# The libraries of docs/libraries.md. PyPI's PyTorch would bring CUDA, and OpenVINO its telemetry.
libraries() {
  micromamba create -q -y -p "$1" -c conda-forge python=3.12 pip pytorch-cpu=2.13.0 \
    'torchvision=0.28.0=cpu*' numpy=2.5.4
  "$1/bin/pip" install -q --no-compile ml_dtypes==0.7.0 onnx==1.24.0 onnxruntime==1.32.0 \
    iree-base-compiler==3.14.0 iree-base-runtime==3.14.0 ai-edge-litert==2.4.1 pytest==9.2.0
  "$1/bin/pip" install -q --no-compile --no-deps openvino==2026.5.1
}

export PIP_ROOT_USER_ACTION=ignore
once python python
once newer newer
once newest-plugin newest_plugin
once newest-cudnn newest_cudnn
once libraries libraries
