"""One self-contained page of an experiment's tables, plots and captions."""

import base64
import io
import itertools
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter, MaxNLocator

from tf_sglstm.concepts.names import Names
from tf_sglstm.dataset.folder import DataFolder
from tf_sglstm.evaluation.metrics import corpus_score
from tf_sglstm.experiments import report_tables
from tf_sglstm.experiments.layout import WorkFolder
from tf_sglstm.experiments.record import audit_counts, final_run, read_outcome
from tf_sglstm.experiments.report_tables import label
from tf_sglstm.experiments.scoring import BASELINES
from tf_sglstm.photos.pixels import thumbnail
from tf_sglstm.rerank.matches import mark_concepts
from tf_sglstm.rerank.reranker import THETAS
from tf_sglstm.storage import parsing
from tf_sglstm.storage.documents import write_page

MOST_NAMES, EXAMPLES = 60, 3
Details = Mapping[str, Mapping[str, Any]]


def write_report(
    work: WorkFolder, path: Path, gallery_size: int, image_dir: str = "", outside_too: bool = False
) -> None:
    """Writes the page, and exports its tables into `tables/` beside it."""
    record, results = read_outcome(work)
    data = DataFolder(work.data, image_dir)
    with parsing.fields_of(work.results):
        runs = [run for run in results if run not in BASELINES]
        made = list(report_tables.make_tables(results, record, data.summary))
        details = {run: scores["details"] for run, scores in results.items()}
        plots = list(make_plots(details, learning_curves(work, details), data.summary["lengths"]))
    with parsing.fields_of(work.path):
        cards = list(itertools.islice(gallery(work, data, runs, outside_too), gallery_size))
    for table in made:
        report_tables.export(table, path.parent / "tables")
    values = {"record": record, "summary": data.summary, "encoder": data.encoder, "runs": runs}
    final = final_run(record, results)
    audit_page = work.audit.with_suffix(".html")
    audit_link = quote(os.path.relpath(audit_page, path.parent))
    values |= {
        "final": final,
        "verdict": details[final].get("verdict"),
        "built_in": details[final].get("built_in"),
        "names": list(learned_names(work.model(final), data, outside_too)),
        "winner": report_tables.winner(results),
        "glossary": report_tables.glossary(results),
        "audit": audit_counts(work),
        "audit_link": audit_link if audit_page.exists() else "",
    }
    write_page(path, "report.html", tables=made, plots=plots, cards=cards, **values)


def learned_names(model_dir: Path, data: DataFolder, outside_too: bool) -> Iterator[dict[str, Any]]:
    learned = Names.load(model_dir)
    names = learned.names[:MOST_NAMES] if learned else []
    wanted = {key for name in names for key in name.photos[:EXAMPLES]}
    photos = {photo.key: photo for photo in data.photos() if photo.key in wanted} if names else {}
    for name in names:
        shown = [photos[key] for key in name.photos[:EXAMPLES] if key in photos]
        sources = [thumbnail(data.path_to_show(photo, outside_too)) for photo in shown]
        yield {"concept": name.concept, "count": len(name.photos), "sources": filter(None, sources)}


def gallery(
    work: WorkFolder, data: DataFolder, runs: Sequence[str], outside_too: bool = False
) -> Iterator[dict[str, Any]]:
    """Yields a card for each scored photo, in their order, so that none is picked."""
    photos = {photo.name: photo for photo in data.photos() if photo.split != "train"}
    rows = [parsing.read_json(work.captions(run)) for run in runs]
    scores = [
        corpus_score("CIDEr", parsing.read_arrays(work.counts(run))["all/CIDEr"]) for run in runs
    ]
    paths = map(work.attention, runs)
    looks: list[Any] = [parsing.read_json(path) if path.exists() else [] for path in paths]
    rivals = parsing.read_json(work.built_in_captions) if work.built_in_captions.exists() else []
    built_in = {row["file_name"]: row["caption"] for row in rivals}
    for index, own in enumerate(zip(*rows, strict=True)):
        if (photo := photos.get(own[0]["file_name"])) is None:
            continue  # The data folder has been prepared again since.
        captions = [
            {
                "run": run,
                "text": row["caption"],
                "parts": mark_concepts(row["caption"], row.get("concepts", [])),
                "score": round(float(each[index]), 3),
                "fit": row.get("fit"),
                "looks": looked[index] if index < len(looked) else [],
            }
            for run, row, each, looked in zip(runs, own, scores, looks, strict=True)
        ]
        yield {
            "name": photo.name,
            "source": thumbnail(data.path_to_show(photo, outside_too)),
            "texts": [
                description.original or description.text for description in photo.descriptions
            ],
            "guiding": next((row["guiding_text"] for row in own if "guiding_text" in row), ""),
            "captions": captions,
            "built_in": built_in.get(photo.name),
        }


def learning_curves(work: WorkFolder, details: Details) -> dict[str, Any]:
    """Returns each run's epochs. One such as `robust` is joined from members, which have them."""
    histories = {}
    for run, own in details.items():
        if "history" in own:
            histories[run] = own["history"]
            continue
        for path in sorted(work.models.glob(f"{run}-*/training/history.json")):
            if re.fullmatch(r"-\d+(-critical)?", (member := path.parts[-3]).removeprefix(run)):
                histories[member] = parsing.read_json(path)
    return histories


def make_plots(
    details: Details, histories: Mapping[str, Any], lengths: Mapping[str, int]
) -> Iterator[tuple[str, str]]:
    """Yields each plot's title and picture."""
    axes = _axes("Description lengths", "words", "descriptions")
    axes.bar(list(lengths), list(lengths.values()))
    yield _finish(axes)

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
