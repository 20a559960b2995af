"""The demo: drawn scenes with simulated uploaders' text, and what a guide does for them."""

import math
import random
import re
import textwrap
from collections.abc import Container
from pathlib import Path

from PIL import Image, ImageDraw

from tf_sglstm.experiments.layout import WorkFolder
from tf_sglstm.storage import atomic, parsing

LISTING = "descriptions.jsonl"
SPLITS = {"train": 300, "val": 30, "test": 50}
SIZE = 224
COLOURS = {
    "red": (215, 35, 35),
    "yellow": (250, 215, 20),
    "purple": (140, 50, 190),
    "black": (15, 15, 15),
}
# The sky and the ground.
PLACES = {
    "on the grass": ((160, 210, 250), (60, 160, 70)),
    "in the snow": ((190, 195, 205), (250, 250, 255)),
    "in the desert": ((250, 190, 140), (205, 160, 95)),
    "by the sea": ((215, 240, 250), (25, 100, 190)),
}
# Outlines around the origin, one unit in reach.
THINGS = {
    "ball": [(math.cos(i * math.pi / 24), math.sin(i * math.pi / 24)) for i in range(48)],
    "star": [
        (reach * math.sin(i * math.pi / 5), -reach * math.cos(i * math.pi / 5))
        for i, reach in enumerate([1.1, 0.45] * 5)
    ],
    "tent": [(-1.1, 0.8), (0, -0.9), (1.1, 0.8), (0.25, 0.8), (0, 0.1), (-0.25, 0.8)],
    "box": [(-0.8, -0.8), (0.8, -0.8), (0.8, 0.8), (-0.8, 0.8)],
}
SHORT = ("A {0} {1} {2}", "{0} {1} {2}.", "Our {0} {1} {2}")
LONG = (
    "There is a {0} {1} {2}, all alone under the open sky.",
    "We walked for hours and then found a {0} {1} {2}.",
    "A {0} {1} is standing {2} in the middle of the picture.",
)
BLURBS = (
    "Photos from our summer trip with the whole family, thanks to everyone who came along!",
    "The annual meeting of the drawing club was held in the town hall last spring.",
    "Part of a series that I began last winter and still hope to finish one day.",
)
SHORT_BLURBS = ("Summer trip", "From the drawing club", "Part of a series")
# The shares of true text, an album's blurb and another picture's text. They are noisy Flickr8k's.
SHORT_SHARES, LONG_SHARES = (85, 10, 5), (45, 30, 25)
NOTICES = (
    " © 2020 Demo Studio. All rights reserved.",
    " <a href='https://example.com/album'>example.com/album</a>",
    " Nikon D90, f/8, ISO 200",
    "<br>Follow me on Instagram @demo_studio",
)
SCENE_WORDS = frozenset([*COLOURS, *THINGS, *(place.split()[-1] for place in PLACES)])
RUNS = {
    "mlstm-short": "learns from the short texts, and is the guide",
    "mlstm-long": "learns from the long texts, with no guide",
    "sglstm-shuffled": "the same, guided by another picture's caption",
    "sglstm": "the same, guided by this picture's caption",
}
SHOWN = 3  # pictures
PREMISE = (
    "The pictures are drawn and their text is simulated, as the paper describes uploads. Of the "
    f"short texts {SHORT_SHARES[0]}% are true. Of the long ones {LONG_SHARES[0]}% are, and the "
    "rest are album blurbs or describe another picture. The paper's idea is that a model of the "
    "short texts can tell a model of the long ones what the picture shows."
)
LIMITS = (
    "This was a demo. Its short and long texts state the same three facts, which suits a guide. "
    "It makes the guide stronger than the paper does, and with so few test pictures the gain is "
    "near chance. A gain on real text is not shown: on Flickr8k and on real titles we measured "
    "none (docs/results.md)."
)


def draw(folder: Path, seed: int) -> None:
    rng, rows = random.Random(seed), []
    for split, count in SPLITS.items():
        for index in range(count):
            scene = _scene(rng)
            name = f"photos/{split}-{index:04}.png"
            with atomic.replacing(folder / name) as temporary:
                picture(rng, *scene).save(temporary, "PNG")
            true = [text.format(*scene) for text in (*SHORT, *LONG)]
            texts = [_uploaded(rng, scene)] if split == "train" else true
            rows += [{"image": name, "description": text, "split": split} for text in texts]
    atomic.write_json_lines(folder / LISTING, rows)


def picture(rng: random.Random, colour: str, thing: str, place: str) -> Image.Image:
    sky, ground = PLACES[place]
    image, horizon = Image.new("RGB", (SIZE, SIZE), sky), rng.randint(70, 120)
    pen = ImageDraw.Draw(image)
    pen.rectangle((0, horizon, SIZE, SIZE), ground)
    x, y, reach = rng.randint(80, 144), rng.randint(115, 145), rng.randint(45, 68)
    pen.polygon([(x + reach * dx, y + reach * dy) for dx, dy in THINGS[thing]], COLOURS[colour])
    return image


def _scene(rng: random.Random) -> list[str]:
    return [rng.choice(list(options)) for options in (COLOURS, THINGS, PLACES)]


def _uploaded(rng: random.Random, scene: list[str]) -> str:
    """Returns a training picture's text, which is as often short as long."""
    forms, blurbs, shares = rng.choice(
        [(SHORT, SHORT_BLURBS, SHORT_SHARES), (LONG, BLURBS, LONG_SHARES)]
    )
    own, other = (rng.choice(forms).format(*each) for each in (scene, _scene(rng)))
    [text] = rng.choices([own, rng.choice(blurbs), other], shares)
    return text + (rng.choice(NOTICES) if rng.random() < 0.2 else "")


def scene_words(text: str) -> frozenset[str]:
    """Returns the colours, things and places that a text names."""
    return SCENE_WORDS.intersection(re.findall(r"[a-z]+", text.lower()))


def lesson(listing: Path, work: WorkFolder, scored: Container[str]) -> str:
    """Returns the first test pictures' captions, and how often each scored run was right."""
    truth = {row["image"]: row["description"] for _, row in parsing.read_json_rows(listing)}
    captions = {
        run: {row["file_name"]: row["caption"] for row in parsing.read_json(work.captions(run))}
        for run in RUNS
        if run in scored
    }
    names = list(next(iter(captions.values()), {}))
    lines = [textwrap.fill(PREMISE, 100)]
    for name in names[:SHOWN]:
        lines += ["", f"{name}: {truth[name]}"]
        lines += [f"  {run:<17}{own[name]}" for run, own in captions.items()]
    lines += ["", f"Of {len(names)} test pictures, those with the right colour, thing and place:"]
    for run, own in captions.items():
        right = sum(scene_words(own[name]) == scene_words(truth[name]) for name in names)
        lines.append(f"  {run:<17}{right:>3}  {RUNS[run]}")
    return "\n".join(lines)
