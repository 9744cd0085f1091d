#!/usr/bin/env bash
# Train, average and calibrate the base models.
# Usage: scripts/train_base.sh CONFIG --out RUN [--machine FILE] [--dry-run]
exec "$(dirname "${BASH_SOURCE[0]}")/_stage.sh" base "$@"
