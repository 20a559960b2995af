"""Plots what noise_curve.sh measured, into noise.png in its folder."""

import sys
from pathlib import Path

from matplotlib.figure import Figure

from tf_sglstm.storage import parsing

RATES = (0, 0.2, 0.4, 0.7)


def main(folder: Path) -> None:
    figure = Figure((6, 3.6), layout="constrained")
    axes, percents = figure.subplots(), [100 * rate for rate in RATES]
    for keep_above, label in (("0.5", "with the audit"), ("0.000001", "all the text")):
        runs = [
            parsing.read_json(folder / f"swapped-{r}-{keep_above}.json")["robust-1"] for r in RATES
        ]
        low, high = zip(*(run["details"]["intervals"]["CIDEr"] for run in runs), strict=True)
        axes.plot(percents, [run["CIDEr"] for run in runs], marker="o", label=label)
        axes.fill_between(percents, low, high, alpha=0.15)
    axes.set(xlabel="captions swapped, % (simulated)", ylabel="test CIDEr", ylim=0)
    axes.legend(frameon=False)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(folder / "noise.png", dpi=110)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
