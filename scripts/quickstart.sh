#!/usr/bin/env bash
# Install into .venv and run the demo. Arguments go to `rsl demo`.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

"$root/scripts/install.sh"
"$root/.venv/bin/rsl" demo "$@"
echo "To have the rsl command: source $(printf %q "$root")/.venv/bin/activate"
