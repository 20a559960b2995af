#!/usr/bin/env bash
# Installs tf_sglstm and its test tools into .venv and runs pytest with these arguments.
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/scripts/environment.sh" "[test]"
cd "$root"
exec python -m pytest --numprocesses=2 --dist=loadfile --no-loadscope-reorder "$@"
