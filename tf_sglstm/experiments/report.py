"""One self-contained page of an experiment's tables, plots and captions."""

import itertools
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from tf_sglstm.concepts.matching import mark_concepts
from tf_sglstm.concepts.names import Names
from tf_sglstm.data.folder import DataFolder
from tf_sglstm.encoders.photos import thumbnail
from tf_sglstm.evaluation.metrics import corpus_score
from tf_sglstm.experiments import tables
from tf_sglstm.experiments.baselines import BASELINES
from tf_sglstm.experiments.layout import WorkFolder
from tf_sglstm.experiments.plots import make_plots
from tf_sglstm.experiments.record import audit_counts, final_run, read_outcome
from tf_sglstm.storage import parsing
from tf_sglstm.storage.pages import write_page

MOST_NAMES, EXAMPLES = 60, 3


def write_report(
    work: WorkFolder, path: Path, gallery_size: int, image_dir: str = "", outside_too: bool = False
) -> None:
    """The tables are also exported, into `tables/` beside the page."""
    record, results = read_outcome(work)
    data = DataFolder(work.data, image_dir)
    with parsing.fields_of(work.results):
        runs = [run for run in results if run not in BASELINES]
        made = list(tables.make_tables(results, record, data.summary))
        details = {run: scores["details"] for run, scores in results.items()}
        plots = list(make_plots(details, data.summary["lengths"]))
    with parsing.fields_of(work.path):
        cards = list(itertools.islice(gallery(work, data, runs, outside_too), gallery_size))
    for table in made:
        tables.export(table, path.parent / "tables")
    values = {"record": record, "summary": data.summary, "encoder": data.encoder, "runs": runs}
    final = final_run(record, results)
    audit_page = work.audit.with_suffix(".html")
    values |= {
        "final": final,
        "verdict": details[final].get("verdict"),
        "built_in": details[final].get("built_in"),
        "names": list(learned_names(work.model(final), data, outside_too)),
        "winner": tables.winner(results),
        "glossary": tables.glossary(results),
        "audit": audit_counts(work),
        "audit_link": quote(os.path.relpath(audit_page, path.parent))
        if audit_page.exists()
        else "",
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
    """The scored photos in their order, so that none is picked for looking good."""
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
