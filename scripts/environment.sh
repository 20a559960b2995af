# Sourced by the top-level scripts: makes the virtual environment if need be, and enters it.
# Its argument is the extras to install, such as "[test]".
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=${SGLSTM_VENV:-$root/.venv}
wanted="$root $(cat "$root/setup.py" "$root"/requirements/*.txt | cksum)"
marker="$venv/installed$1"

if [ "$(cat "$marker" 2>/dev/null)" != "$wanted" ]; then
    suits='import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 14))'
    for python in python3.11 python3.12 python3.13 python3; do
        python=${PYTHON:-$python}
        "$python" -c "$suits" 2>/dev/null && break
    done
    if ! "$python" -c "$suits" 2>/dev/null; then
        echo "Error: tf_sglstm needs Python 3.11 to 3.13. Name one with PYTHON=/path/to/python." >&2
        exit 1
    fi
    echo "Installing into $venv. This takes a few minutes, once." >&2
    "$python" -m venv "$venv" >&2
    "$venv/bin/python" -m pip install --quiet --disable-pip-version-check \
        --constraint "$root/requirements/known-good.txt" --editable "$root$1" >&2
    echo "$wanted" >"$marker"
fi
export PATH="$venv/bin:$PATH"
