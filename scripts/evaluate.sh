#!/usr/bin/env bash
# Finish the run: translate the test sets, and write results.json and best/.
# Usage: scripts/evaluate.sh CONFIG --out RUN [--machine FILE] [--dry-run]
exec "$(dirname "${BASH_SOURCE[0]}")/_stage.sh" evaluate "$@"
