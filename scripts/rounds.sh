#!/usr/bin/env bash
# Run all rounds.
# Usage: scripts/rounds.sh CONFIG --out RUN [--machine FILE] [--dry-run]
exec "$(dirname "${BASH_SOURCE[0]}")/_stage.sh" rounds "$@"
