#!/usr/bin/env bash
# Run the M-step of the first unfinished round.
# Usage: scripts/m_step.sh CONFIG --out RUN [--machine FILE] [--dry-run]
exec "$(dirname "${BASH_SOURCE[0]}")/_stage.sh" m_step "$@"
