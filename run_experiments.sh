#!/usr/bin/env bash
# Installs tf_sglstm into .venv and runs sglstm-experiment with these flags. With none: the demo.
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/scripts/environment.sh" ""
exec sglstm-experiment "$@"
