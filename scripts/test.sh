#!/usr/bin/env bash
# Install into .venv, then lint, type-check and test. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

scripts/install.sh dev
export PATH="$PWD/.venv/bin:$PATH"
ruff check .
ruff format --check .
# These use one core, so they run beside the tests.
{ lint-imports --no-cache && mypy; } &
# Sorted by their number of tests, the slowest files would start last.
status=0
pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder "$@" || status=$?
wait $!
exit "$status"
