#!/usr/bin/env bash
# Install into .venv, then lint, type-check and test. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

scripts/install.sh dev
export PATH="$PWD/.venv/bin:$PATH"
ruff check .
ruff format --check .
lint-imports --no-cache
mypy
# Sorted by their number of tests, the slowest files would start last.
pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder "$@"
