#!/usr/bin/env bash
# Trains `robust` from scratch on simulated noise, with and without the audit, and plots the curve.
#   bash scripts/noise_curve.sh FLICKR8K OUT [flags for sglstm-experiment]
set -euo pipefail
flickr8k=$1 out=$2
shift 2
for noise in swapped-0 swapped-0.2 swapped-0.4 swapped-0.7 albums-0.4; do
    python scripts/make_noise.py "$flickr8k" "$out/$noise.jsonl" --style="${noise%-*}" --rate="${noise#*-}"
    for keep_above in 0.5 0.000001; do
        python -m tf_sglstm.bin.experiment --preset=robust --from_scratch --runs=robust-1 --keep_above=$keep_above \
            --annotations="$out/$noise.jsonl" --image_dir="$flickr8k/images" --work_dir="$out/$noise" "$@"
        cp "$out/$noise/results.json" "$out/$noise-$keep_above.json"
    done
done
python scripts/plot_noise.py "$out"
