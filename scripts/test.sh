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
pytest --numprocesses 2 --dist loadfile "$@"
