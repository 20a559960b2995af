"""The report's tables, with the papers' own, and their export as CSV, Markdown and LaTeX."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

from tf_sglstm.evaluation.intervals import interval_over_seeds
from tf_sglstm.evaluation.settings import METRICS
from tf_sglstm.experiments.record import Record, Results
from tf_sglstm.experiments.scoring import BASELINES, CHOICES
from tf_sglstm.storage import atomic
from tf_sglstm.storage.documents import csv_lines

BY_WIDTH = ("Bleu_1", "METEOR", "ROUGE_L", "CIDEr")
Published = tuple[str, tuple[str, ...], dict[str, tuple[float, ...]]]  # source, metrics, rows

TABLE2: Published = (
    "Xian and Tian's Table II, on FlickrNYC's long test text",
    METRICS,
    {
        "mrnn": (0.036, 0.019, 0.000, 0.000, 0.021, 0.084, 0.003),
        "mlstm-long": (0.310, 0.257, 0.216, 0.169, 0.145, 0.244, 0.696),
        "sglstm-corpus-ave": (0.237, 0.194, 0.160, 0.133, 0.122, 0.198, 1.270),
        "sglstm-glove-tfidf-50": (0.417, 0.381, 0.359, 0.339, 0.211, 0.365, 1.010),
        "sglstm-glove-ave-200": (0.426, 0.364, 0.333, 0.308, 0.190, 0.342, 2.384),
        "sglstm-glove-tfidf-300": (0.281, 0.279, 0.278, 0.276, 0.154, 0.248, 0.177),
    },
)
TABLE3: Published = (
    "Xian and Tian's Table III, on FlickrNYC's long test text",
    BY_WIDTH,
    {
        "sglstm-2048-4096": (0.163, 0.051, 0.112, 0.673),
        "sglstm-2048-2048": (0.417, 0.211, 0.365, 1.010),
        "sglstm-1024-2048": (0.310, 0.042, 0.125, 0.595),
        "sglstm-1024-1024": (0.023, 0.004, 0.016, 0.047),
    },
)
TABLE4: Published = (
    "Xian and Tian's Table IV, on COCO test2014",
    METRICS,
    {
        "mrnn, 5 references": (0.680, 0.506, 0.369, 0.272, 0.225, 0.499, 0.791),
        "sglstm, 5 references": (0.679, 0.499, 0.365, 0.269, 0.235, 0.499, 0.821),
        "mrnn, 40 references": (0.865, 0.760, 0.641, 0.529, 0.304, 0.640, 0.789),
        "sglstm, 40 references": (0.863, 0.753, 0.633, 0.519, 0.320, 0.643, 0.829),
    },
)
RERANK: Published = (
    "Li and Jin's table, on ImageCLEF 2015",
    ("METEOR",),
    {
        "nic": (0.1659,),
        "nic-hierse": (0.1781,),
        "nic-neivote": (0.1806,),
        "nic-finetuned": (0.1759,),
        "nic-finetuned-hierse": (0.1684,),
        "nic-finetuned-neivote": (0.1875,),
    },
)
PUBLISHED = {
    **dict.fromkeys(("paper", "small", "table2"), TABLE2),
    "table3": TABLE3,
    "table4": TABLE4,
    "rerank": RERANK,
}
UNGUIDED = ("mlstm-long", "mlstm-half2")  # An sgLSTM is best compared with these.
GUIDES = {
    "mlstm-long": "None",
    "sglstm-shuffled": "The guide's caption of another photo: the floor",
    "sglstm": "The guide's caption, as in the paper",
    "sglstm-standardized": "The same, standardised",
    "sglstm-tags": "The photo's tags",
    "sglstm-concepts": "The concept bank's detections",
    "sglstm-true": "A true caption: the ceiling",
}
GLOSSARY = {
    "BLEU": "The share of the caption's runs of 1 to 4 words that a reference has too.",
    "METEOR": "Shared words, counting stems and synonyms, and their order.",
    "ROUGE-L": "The longest sequence of words shared with a reference.",
    "CIDEr": "Shared phrases, with rare ones counting most. It is the main score, and can pass 1.",
    "chrF": "Shared runs of characters. It suits any language.",
    "SPICE": "Shared objects, attributes and relations.",
    "baseline-frequent": "Gives every photo the most frequent training description.",
    "baseline-nearest": "Copies the text of the training photo that looks most alike.",
}
# What a run's name says: its first part, and then any of the others.
MODELS = {
    "robust": "The model that learned from the text which the audit kept",
    "best": "The model that learned from all the text",
    "mlstm": "A multimodal LSTM, which sees only the photo",
    "sglstm": "A self-guiding LSTM, which sees the photo and a guiding text",
    "mrnn": "TF-mRNN's multimodal RNN",
    "nic": "Show and Tell's LSTM",
    "transformer": "A transformer that attends to parts of the photo",
}
NAME_PARTS = {
    "short": "trained on the short descriptions",
    "long": "trained on the long descriptions",
    "full": "trained on all the descriptions",
    r"half\d": "trained on a random half of the descriptions",
    "init": "given the photo as its first state",
    "pretrained": "trained on the rest of the photos",
    "finetuned": "trained on other photos first",
    "critical": "trained further on CIDEr itself",
    "glove": "with GloVe's word vectors",
    "corpus": "with word vectors from this text",
    "embedding": "with the guide's own word vectors",
    "ave": "averaged",
    "tfidf": "weighted by TF-IDF",
    "shuffled": "guided by another photo's caption",
    "tags": "guided by the photo's tags",
    "concepts": "guided by detected concepts",
    "true": "guided by a true caption",
    "standardized": "with its guide standardised",
    "hierse": "reranked by HierSE's concepts",
    "neivote": "reranked by the tags of similar photos",
    "siglip": "reranked by SigLIP's concepts",
    "fit": "reranked by fit",
    "prior": "with a prior on the concepts",
    "sum": "with the concepts' scores summed",
    r"\d\d+-\d\d+": "at these widths of its recurrent and multimodal layers",
}
LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}"}
LATEX |= {mark: "\\" + mark for mark in "&%$#_{}"}


@dataclass(frozen=True)
class Cell:
    value: str | int | float
    small: str = ""  # shown under the value, on the page

    def __str__(self) -> str:
        return f"{self.value:.3f}" if isinstance(self.value, float) else str(self.value)


@dataclass(frozen=True)
class Table:
    name: str
    title: str
    note: str
    header: list[str]
    rows: list[list[Cell]]


def label(metric: str) -> str:
    """Returns a metric's name as the papers print it."""
    return metric.upper().replace("_", "-").replace("CIDER", "CIDEr").replace("CHRF", "chrF")


def glossary(results: Results) -> dict[str, str]:
    """Returns a line of explanation for each metric, run and baseline."""
    names = dict.fromkeys(["BLEU" if m.startswith("Bleu") else label(m) for m in _metrics(results)])
    runs = {run: _explained(run) for run in results if run.split("-")[0] in MODELS}
    return {n: GLOSSARY[n] for n in names} | runs | {n: GLOSSARY[n] for n in BASELINES}


def _explained(run: str) -> str:
    found = ((re.search(rf"-{part}\b", run), line) for part, line in NAME_PARTS.items())
    parts = sorted((match.start(), line) for match, line in found if match)
    return ", ".join([MODELS[run.split("-")[0]], *(line for _, line in parts)]) + "."


def winner(results: Results) -> str:
    """Returns a sentence on which run has the highest CIDEr, and how surely."""
    best, second, *_ = sorted(results, key=lambda run: -results[run]["CIDEr"])
    test = results[best]["details"]["paired"][second]["CIDEr"]
    reading = "" if test["interval"][0] > 0 else " That is within chance, so read it as a tie."
    return (
        f"{best} has the highest CIDEr, {results[best]['CIDEr']:.3f}. It leads {second} by "
        f"{test['difference']:.3f} (95% interval {_span(test['interval'])}, p = {test['p']:.3f} in "
        f"a paired test).{reading}"
    )


def score_table(results: Results, record: Record) -> Table:
    """Returns each run's scores, with their intervals."""
    metrics, rows = _metrics(results), []
    for run, scores in results.items():
        details = scores["details"]
        rows.append([Cell(run, "chosen on validation" if details.get("chosen") else "")])
        for metric in metrics:
            spread = f", sd {details['spread'][metric]:.3f}" if "spread" in details else ""
            rows[-1].append(Cell(scores[metric], _span(details["intervals"][metric]) + spread))
    subset, seeds = record.settings.test_subset, record.settings.seeds
    note = f"{record.photos:,} {record.split} photos"
    if subset != "all":
        note += f", {subset} references only"
    if seeds > 1:
        note += f", the mean of {seeds} seeds"
    note += ". Bootstrap 95% intervals stand under the scores."
    if record.split != "test":
        note += " No test photo has a reference, so these are not test scores."
    return Table("scores", "Scores", note, ["Run", *map(label, metrics)], rows)


def guidance_table(results: Results) -> Table:
    """Returns what each guiding text gains, with intervals over seeds."""
    runs = [run for run in GUIDES if run in results]
    floor = "sglstm-shuffled" if "sglstm-shuffled" in runs else next(iter(results))
    header, rows = ["Run", "T"], [[Cell(run), Cell(GUIDES[run])] for run in runs]
    details = {run: results[run]["details"] for run in (floor, *runs)}
    for suffix, part in (("", None), (", unseen text", "unseen")):
        seeds = {run: (own[part] if part else own)["seeds"] for run, own in details.items()}
        if not any(seeds[floor]):  # All the references occur in training.
            continue
        header += [f"BLEU-4{suffix}", f"CIDEr{suffix}", f"Gain{suffix}"]
        for run, row in zip(runs, rows, strict=True):
            gains = [a["CIDEr"] - b["CIDEr"] for a, b in zip(seeds[run], seeds[floor], strict=True)]
            columns = [[each[metric] for each in seeds[run]] for metric in ("Bleu_4", "CIDEr")]
            row += [Cell(fmean(c), _span(interval_over_seeds(c))) for c in (*columns, gains)]
    note = f"Means over seeds, with Student's 95% intervals. A gain is in CIDEr, over {floor}."
    return Table("guidance", "What the guiding text is worth", note, header, rows)


def make_tables(results: Results, record: Record, summary: Any) -> Iterator[Table]:
    """Yields the report's tables. `summary` is the data folder's."""
    details = {run: scores["details"] for run, scores in results.items()}
    metrics = _metrics(results)
    header = ["Run", *map(label, metrics)]
    yield score_table(results, record)
    other_guides = GUIDES.keys() - {"sglstm", *UNGUIDED}
    if record.settings.seeds > 1 and other_guides & results.keys():
        yield guidance_table(results)
    if record.preset in PUBLISHED:
        source, columns, figures = PUBLISHED[record.preset]
        note = f"{source}. These are other data: they cannot be compared with the scores above."
        rows = [[Cell(run), *map(Cell, values)] for run, values in figures.items()]
        names = list(map(label, columns))
        yield Table("published", "Published (other data)", note, ["Run", *names], rows)

    first = next(iter(results))
    base = next((run for run in UNGUIDED if run in results), first)
    rows = [
        [Cell(run), *(_difference(own["paired"][base][metric]) for metric in metrics)]
        for run, own in details.items()
        if run != base
    ]
    note = (
        f"Each row's score minus that of {base}, on the same photos, with the 95% interval. Above "
        f"zero the row is better than {base}. An interval that spans zero is a tie."
    )
    yield Table("paired", f"Differences from {base}", note, header, rows)

    if photos := details[first]["unseen"]["photos"]:
        rows = [[Cell(run), *(Cell(d["unseen"][m]) for m in metrics)] for run, d in details.items()]
        note = f"Without references that also occur in training, which leaves {photos:,} photos."
        yield Table("unseen", "Scores on unseen text", note, header, rows)

    rows = [[Cell(run), *map(Cell, own["diversity"].values())] for run, own in details.items()]
    note = "Shares of the captions, and of the vocabulary."
    names = ["Distinct", "Copied from training", "Vocabulary used"]
    yield Table("variety", "Variety", note, ["Run", *names], rows)

    tuned = {run: own["reranker"]["tuning"] for run, own in details.items() if "reranker" in own}
    if tuned:
        rows = [[Cell(run), *map(Cell, _tuned_figures(tuning))] for run, tuning in tuned.items()]
        note = f"Validation {label(record.settings.metric)}."
        names = ["Theta", "Concepts", "Sentences", "At theta 0", "Tuned", "Best the lists allow"]
        yield Table("reranking", "Reranking", note, ["Run", *names], rows)
    if chosen := {run: own["decoding"] for run, own in details.items() if "decoding" in own}:
        rows = [
            [Cell(run), *(Cell(", ".join(f"{s[name]:g}" for s in seeds)) for name in CHOICES)]
            for run, seeds in chosen.items()
        ]
        note = "Chosen by validation CIDEr, with the same search for every run and seed."
        yield Table("decoding", "Decoding", note, ["Run", *CHOICES], rows)
    if record.not_run:
        rows = [list(map(Cell, item)) for item in record.not_run.items()]
        yield Table("not_run", "Not run", "", ["Run", "Reason"], rows)
    if summary["most_repeated"]:
        rows = [[Cell(item["count"]), Cell(item["text"][:90])] for item in summary["most_repeated"]]
        yield Table("repeated", "Most repeated descriptions", "", ["Times", "Description"], rows)


def _tuned_figures(tuning: Mapping[str, Any]) -> list[float]:
    curve = tuning["curve"]
    return [tuning["theta"], tuning["m"], tuning["k"], curve[0], max(curve), tuning["oracle"]]


def _metrics(results: Results) -> list[str]:
    return [name for name in next(iter(results.values())) if name != "details"]


def _span(interval: list[float]) -> str:
    return "{:.3f} to {:.3f}".format(*interval)


def _difference(test: Mapping[str, Any]) -> Cell:
    return Cell(test["difference"], _span(test["interval"]))


def as_text(table: Table) -> str:
    """Returns the table in columns, for a terminal."""
    lines = [table.header, *([str(cell) for cell in row] for row in table.rows)]
    width = max(len(line[0]) for line in lines)
    return "\n".join(f"{line[0]:<{width}}" + "".join(f"{c:>9}" for c in line[1:]) for line in lines)


def export(table: Table, folder: Path) -> None:
    """Writes the table into `folder` as CSV, Markdown and LaTeX."""
    lines = [table.header, *([str(cell) for cell in row] for row in table.rows)]
    values = (
        [round(c.value, 4) if isinstance(c.value, float) else c.value for c in row]
        for row in table.rows
    )
    atomic.write_lines(folder / f"{table.name}.csv", csv_lines(table.header, values))

    marked = [[re.sub(r"[\\`*_\[\]<>|&$~]", r"\\\g<0>", cell) for cell in line] for line in lines]
    marked.insert(1, ["---", *["---:"] * (len(table.header) - 1)])
    atomic.write_lines(
        folder / f"{table.name}.md", (f"| {' | '.join(line)} |\n" for line in marked)
    )

    head, *body = (
        " & ".join(cell.translate(str.maketrans(LATEX)) for cell in line) + r" \\" for line in lines
    )
    begin = r"\begin{tabular}{l" + "r" * (len(table.header) - 1) + "}"
    latex = [begin, r"\hline", head, r"\hline", *body, r"\hline", r"\end{tabular}"]
    atomic.write_lines(folder / f"{table.name}.tex", (line + "\n" for line in latex))
