#!/usr/bin/env bash
# Make .venv in this checkout, and install the project there with the given extras, such as dev.
# PYTHON chooses the interpreter, and TORCH the torch requirement for a new environment.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

[ -x .venv/bin/pip ] || "${PYTHON:-python3}" -m venv .venv
install() { .venv/bin/pip install --quiet --disable-pip-version-check "$@"; }

if ! .venv/bin/pip show --quiet fairseq-fixed >/dev/null 2>&1; then
  echo "Installing torch and fairseq. Except on Python 3.12, fairseq compiles for a few minutes."
  .venv/bin/pip show --quiet torch >/dev/null 2>&1 || install "${TORCH:-torch==2.13.0}"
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
