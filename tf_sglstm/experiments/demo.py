"""The demo's corpus: drawn scenes, with generated text that is as untidy as uploaders' is."""

import math
import random
from pathlib import Path

from PIL import Image, ImageDraw

from tf_sglstm.storage import atomic

LISTING = "descriptions.jsonl"
SPLITS = {"train": 500, "val": 30, "test": 50}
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
NOTICES = (
    " © 2020 Demo Studio. All rights reserved.",
    " <a href='https://example.com/album'>example.com/album</a>",
    " Nikon D90, f/8, ISO 200",
    "<br>Follow me on Instagram @demo_studio",
)


def draw(folder: Path, seed: int) -> None:
    rng, rows = random.Random(seed), []
    for split, count in SPLITS.items():
        for index in range(count):
            scene = [rng.choice(list(options)) for options in (COLOURS, THINGS, PLACES)]
            name = f"photos/{split}-{index:04}.png"
            with atomic.replacing(folder / name) as temporary:
                picture(rng, *scene).save(temporary, "PNG")
            texts = [_uploaded(rng)] if split == "train" else [*SHORT, *LONG]
            rows += [
                {"image": name, "description": t.format(*scene), "split": split} for t in texts
            ]
    atomic.write_json_lines(folder / LISTING, rows)


def picture(rng: random.Random, colour: str, thing: str, place: str) -> Image.Image:
    sky, ground = PLACES[place]
    image, horizon = Image.new("RGB", (SIZE, SIZE), sky), rng.randint(70, 120)
    pen = ImageDraw.Draw(image)
    pen.rectangle((0, horizon, SIZE, SIZE), ground)
    x, y, reach = rng.randint(80, 144), rng.randint(115, 145), rng.randint(45, 68)
    pen.polygon([(x + reach * dx, y + reach * dy) for dx, dy in THINGS[thing]], COLOURS[colour])
    return image


def _uploaded(rng: random.Random) -> str:
    text = rng.choice(rng.choices((SHORT, LONG, BLURBS), (45, 43, 12))[0])
    return text + (rng.choice(NOTICES) if rng.random() < 0.2 else "")
