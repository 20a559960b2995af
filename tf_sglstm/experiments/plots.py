"""The report's plots, as SVG data URLs."""

import base64
import io
from collections.abc import Iterator, Mapping
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter, MaxNLocator

from tf_sglstm.concepts.tuning import THETAS
from tf_sglstm.experiments.tables import label

Details = Mapping[str, Mapping[str, Any]]


def make_plots(details: Details, lengths: Mapping[str, int]) -> Iterator[tuple[str, str]]:
    """Yields each plot's title and picture."""
    axes = _axes("Description lengths", "words", "descriptions")
    axes.bar(list(lengths), list(lengths.values()))
    yield _finish(axes)

    histories = {run: own["history"] for run, own in details.items() if "history" in own}
    for metric in ("perplexity", "CIDEr"):
        axes = _axes(f"Learning curves: {metric}", "epoch", f"validation {metric}")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        for run, history in histories.items():
            if points := [
                (e["epoch"], e["validation"][metric]) for e in history if metric in e["validation"]
            ]:
                axes.plot(*zip(*points, strict=True), marker=".", label=run)
        if axes.lines:
            if metric == "perplexity":  # so that one runaway curve does not flatten the others
                axes.set_yscale("log")
                axes.yaxis.set_major_formatter("{x:g}")
                axes.yaxis.set_minor_formatter(
                    LogFormatter(labelOnlyBase=False, minor_thresholds=(1.5, 0.5))
                )
            yield _finish(axes)

    contenders = {run: own for run, own in details.items() if "validation" in own}
    if contenders:
        [metric] = next(iter(contenders.values()))["validation"]
        axes = _axes("Vectorizers", label(metric), "")
        names = [run.removeprefix("sglstm-") for run in contenders]
        low, high = np.transpose([own["intervals"][metric] for own in contenders.values()])
        axes.hlines(names, low, high, linewidth=6, alpha=0.4, label="test, 95% interval")
        axes.plot(
            [own["validation"][metric] for own in contenders.values()],
            names,
            "ko",
            label="validation",
        )
        yield _finish(axes)

    tuned = {run: own["reranker"]["tuning"] for run, own in details.items() if "reranker" in own}
    if tuned:
        metric = label(next(iter(tuned.values()))["metric"])
        axes = _axes("Reranking against theta", "theta", f"validation {metric}")
        for run, tuning in tuned.items():
            axes.plot(THETAS, tuning["curve"], label=run)
        yield _finish(axes)


def _axes(title: str, x: str, y: str) -> Axes:
    axes = Figure((6, 3.8), layout="constrained").subplots()
    axes.set(title=title, xlabel=x, ylabel=y)
    axes.spines[["top", "right"]].set_visible(False)
    colours = matplotlib.color_sequences["tab10"]
    axes.set_prop_cycle(color=colours * 2, linestyle=["-"] * 10 + ["--"] * 10)
    return axes


def _finish(axes: Axes) -> tuple[str, str]:
    figure, file = axes.get_figure(root=True), io.BytesIO()
    assert figure
    if axes.get_legend_handles_labels()[0]:
        figure.legend(loc="outside lower center", ncols=3, frameon=False, fontsize=8)
    with matplotlib.rc_context({"svg.hashsalt": "tf_sglstm"}):  # the same bytes each time
        figure.savefig(file, format="svg", metadata={"Date": None})
    picture = base64.b64encode(file.getvalue()).decode()
    return axes.get_title(), f"data:image/svg+xml;base64,{picture}"
