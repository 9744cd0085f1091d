#!/usr/bin/env bash
# Make .venv in this checkout, and install the project there with the given extras, such as dev.
# PYTHON chooses the interpreter. For a new environment, TORCH chooses the torch requirement, and
# TORCH_INDEX the package index that has it.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

[ -x .venv/bin/pip ] || "${PYTHON:-python3}" -m venv .venv
install() { .venv/bin/pip install --quiet --disable-pip-version-check "$@"; }

# PyPI's torch is built for CUDA 13, which needs compute capability 7.5 and driver 580. A V100 is 7.0.
# A driver that does not know the query is too old as well.
needs_cuda_12() {
  local gpus
  nvidia-smi --list-gpus >/dev/null 2>&1 || return 1
  gpus=$(nvidia-smi --query-gpu=compute_cap,driver_version --format=csv,noheader) || return 0
  LC_ALL=C awk -F, 'NF == 2 && ($1 + 0 < 7.5 || $2 + 0 < 580) { old = 1 } END { exit !old }' <<<"$gpus"
}

install_torch() {
  local index=${TORCH_INDEX:-}
  if [ -z "$index" ] && needs_cuda_12; then
    index=https://download.pytorch.org/whl/cu126
    echo "This machine's GPUs or their driver need torch's build for CUDA 12.6."
  fi
  install "${TORCH:-torch==2.13.0}" ${index:+--index-url "$index"}
}

if ! .venv/bin/pip show --quiet fairseq-fixed >/dev/null 2>&1; then
  echo "Installing torch and fairseq. Except on Python 3.12, fairseq compiles for a few minutes."
  .venv/bin/pip show --quiet torch >/dev/null 2>&1 || install_torch
  install --upgrade pip setuptools wheel cython numpy
  # Without isolation the build uses this torch, and does not download a second one. With
  # CUDA_HOME set it would look for CUDA sources that the distribution lacks.
  (
    unset CUDA_HOME
    export CFLAGS="-O1 -g0" CXXFLAGS="-O1 -g0"
    install --no-build-isolation --no-deps fairseq-fixed==0.12.3.1
  )
fi
install --editable ".${1:+[$1]}"
# As pip does for other packages. A run starts hundreds of processes.
.venv/bin/python -m compileall -q rsl_fairseq
