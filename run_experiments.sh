#!/usr/bin/env bash
# Installs tf_sglstm into .venv and runs sglstm-experiment with these flags.
# With none, it captions the example photos and then runs the paper's demo.
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/scripts/environment.sh" ""
if [ $# -eq 0 ]; then
    echo "The describer's captions of the example photos, each with its fit:" >&2
    (cd "$root" && sglstm-caption --show_fit docs/examples)
    echo $'\nNow the paper\'s method, on pictures that it draws.' >&2
fi
exec sglstm-experiment "$@"
