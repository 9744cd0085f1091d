#!/usr/bin/env bash
# Learn subwords and binarize the data.
# Usage: scripts/prepare.sh CONFIG --out RUN [--machine FILE] [--dry-run]
exec "$(dirname "${BASH_SOURCE[0]}")/_stage.sh" prepare "$@"
