#!/usr/bin/env bash
# Usage: _stage.sh STAGE CONFIG --out RUN [options of `rsl run`]
# Uses the rsl on PATH, or else the one in this checkout's .venv.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
PATH="$PATH:$root/.venv/bin"

stage=$1
shift
exec rsl run --until "$stage" "$@"
