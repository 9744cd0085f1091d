#!/usr/bin/env bash
# Run the E-step of the first unfinished round.
# Usage: scripts/e_step.sh CONFIG --out RUN [--machine FILE] [--dry-run]
exec "$(dirname "${BASH_SOURCE[0]}")/_stage.sh" e_step "$@"
