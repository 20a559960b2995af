"""Every way into a library, as a user has it, with a stand-in model that needs no network."""

import functools
import json
import os
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from conftest import command
from PIL import Image

from tf_sglstm import Captioner, InputError
from tf_sglstm.captioning.manifest import BUILT_IN, ModelManifest
from tf_sglstm.captioning.result import Caption
from tf_sglstm.concepts.bank import Bank
from tf_sglstm.concepts.names import Names
from tf_sglstm.decoding.candidate import Candidate
from tf_sglstm.photos.pixels import load_photo
from tf_sglstm.review.jobs import Jobs
from tf_sglstm.storage import xmp

needs_exiftool = pytest.mark.skipif(not shutil.which("exiftool"), reason="ExifTool is missing")
built_in_bank = functools.cache(lambda load=Bank.load: load(BUILT_IN))
PROJECTION = np.random.default_rng(0).normal(0, 0.01, (47, 768)).astype("f")


def scene(seed, variant=0, dark=False):
    """Smooth, so that it can be known after a crop. Variants of one seed show one subject."""
    blobs = np.random.default_rng(seed).integers(0, 100 if dark else 256, (6, 8, 3))
    blobs = blobs + np.random.default_rng([seed, variant]).integers(-15, 15, blobs.shape)
    return Image.fromarray(blobs.clip(0, 255).astype(np.uint8)).resize((320, 240), Image.BICUBIC)


class StandInModel:
    """Tells a picture's brightness, and doubts a dark one. A copy of it signs with its folder."""

    has_bank = gives_fit = True
    describes = False

    def __init__(self, config):
        self.manifest, self.names = (
            ModelManifest.load(config.model_dir),
            Names.load(config.model_dir),
        )
        self._noun = "picture" if config.model_dir == BUILT_IN else config.model_dir.name
        self.fingerprint, self.bank = f"stand-in {self._noun}", built_in_bank()

    def require_possible(self, *_, **__):
        pass

    def features(self, photos, keys):
        return list(map(self._features, photos))

    def _features(self, photo):
        try:
            pixels = load_photo(photo, 4).astype("f").ravel()
        except InputError as error:
            return error
        person = self.bank.person / np.linalg.norm(self.bank.person)
        pooled = self.bank.usual + (pixels[1:] / 128 - 1) @ PROJECTION
        pooled -= (pooled @ person + 0.1) * person
        return {"pooled": pooled[None], "brightness": pixels.mean()[None]}

    def caption(self, features, settings, keys, hints):
        found = []
        for pooled, light, hint in zip(
            features["pooled"], features["brightness"], hints, strict=True
        ):
            name = hint.name or (self.names and self.names.detect(pooled[None])[0])
            names = [name.name] if name and name.name else []
            plain = f"A {self._noun} of brightness {light:.2f}{''.join(f' of {n}' for n in names)}."
            people = hint.own.people if hint.own else ()
            text = plain[:-1] + "".join(f" with {each}" for each in people) + "."
            options = (Candidate(text, -1), Candidate(f"Another {self._noun}.", -2))
            fit, keywords = 0.26 if light < 70 else 0.9, (*names, "picture", "thing")
            found.append(
                Caption(
                    text, -1, options, None, fit, keywords, anonymous_caption=plain * bool(people)
                )
            )
        return found


def copy_of_the_model(folder):
    folder.mkdir(parents=True)
    for path in BUILT_IN.iterdir():
        (folder / path.name).symlink_to(path)
    return folder


def exiftool(*arguments):
    options = ("-q", "-overwrite_original")
    return subprocess.check_output(["exiftool", *options, *map(str, arguments)], text=True)


def field(path, name=xmp.DESCRIPTION):
    """What a sidecar says, or None if there is none."""
    if not os.path.exists(path):
        return None
    if str(path).endswith(".xmp"):
        return xmp.Xmp(Path(path).read_bytes()).text(name)
    return Path(path).read_text().strip()


def type_into(path, text, name=xmp.DESCRIPTION):
    """As another program does."""
    if path.suffix != ".xmp":
        return path.write_text(text)
    packet = xmp.Xmp(path.read_bytes()) if path.exists() else xmp.Xmp()
    packet.set_text(name, text)
    return path.write_bytes(packet.to_bytes())


def files_in(folder):
    paths = (path for path in Path(folder).rglob("*") if ".sglstm-review" not in path.parts)
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in paths if path.is_file()}


class App:
    """sglstm-review over HTTP."""

    def __init__(self, client):
        self.client = client

    def ask(self, path, body=None, status=200):
        reply = self.client.get(path) if body is None else self.client.post(path, json=body)
        assert reply.status_code == status, reply.text
        return reply.json

    def cards(self):
        ids = self.ask("/api/search")["ids"]
        return {card["name"]: card for card in self.ask("/api/details", {"ids": ids})["photos"]}

    def captions(self):
        return {name: card["caption"] for name, card in self.cards().items()}

    def do(self, action, *names, status=200, cards=None, **more):
        """`cards` are those on show, if the page has not looked since."""
        cards = cards or self.cards()
        if action in ("undo", "redo"):
            more["step"] = self.ask("/api/details", {})["steps"][action][0]
        seen = {cards[name]["id"]: cards[name]["caption"] for name in names}
        reply = self.ask("/api/change", {"action": action, "seen": seen, **more}, status)
        return reply.get("message") or reply["error"]

    def export(self, kind="xmp", **more):
        return self.ask("/api/export", {"kind": kind, "extension": ".txt", **more})["message"]

    def names(self):
        return {name["name"]: name["id"] for name in self.ask("/api/names")["names"]}


class Doors:
    """The command, the app and Python. The app's jobs run at once, in this process."""

    def __init__(self, folder, patch, capsys):
        self.folder, self._patch, self._capsys, self.log = folder / "photos", patch, capsys, ""
        self.folder.mkdir()
        patch.setenv("XDG_STATE_HOME", str(folder / "state"))
        patch.setenv("SGLSTM_CACHE", str(folder / "cache"))
        patch.setattr("tf_sglstm.captioning.pure_captioner.LoadedModel", StandInModel)
        patch.setattr(Bank, "load", lambda _: built_in_bank())
        patch.setattr("waitress.create_server", self._keep_app)
        patch.setattr(Jobs, "start", self._run_job)
        patch.setattr("secrets.token_urlsafe", lambda _: "token")

    def _keep_app(self, app, **_):
        self._client = app.test_client()
        return SimpleNamespace(effective_port=0, run=lambda: None)

    def _run_job(self, job, **_):
        for words in job.commands:
            module, *arguments = words[words.index("-m") + 1 :]
            assert command(module.rpartition(".")[2], *arguments) == (0, "")

    def add(self, *names, first=0, **more):
        for seed, name in enumerate(names, first):
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            scene(seed, **more).save(self.folder / name, quality=90)
        return [self.folder / name for name in names]

    def run(self, name, *arguments, code=0):
        self._capsys.readouterr()
        found, message = command(name, *arguments)
        out, err = self._capsys.readouterr()
        self.log = err + message
        assert found == code, self.log
        return out

    def caption(self, *flags, folder=None, code=0):
        folder = folder or self.folder
        rows = (
            line.split("\t") for line in self.run("caption", folder, *flags, code=code).splitlines()
        )
        return {os.path.relpath(path, folder): text for path, text in rows}

    def export(self, *flags, **more):
        return self.caption("--write_xmp", "--write_txt", *flags, **more)

    def app(self, *flags, folder=None):
        self.run("review", *([] if folder is False else [folder or self.folder]), *flags)
        self._client.get("/?token=token")
        return App(self._client)

    def python(self, captioner=None):
        results = (captioner or Captioner.load()).stream(self.folder)
        return {os.path.relpath(path, self.folder): found.caption for path, found in results}

    def agreed(self, *flags):
        """The captions, which must be the same at every door."""
        printed = self.caption()
        assert printed == self.python() == self.app(*flags).captions() == self.caption()
        return printed

    def prepared(self, annotations=None):
        """The texts that training would take for people's."""
        from tf_sglstm.dataset.readers import read_annotations
        from tf_sglstm.dataset.settings import ReadSettings

        rows = read_annotations(annotations or self.folder, ReadSettings())
        return {
            r.text.strip() for r in rows if r.text and not (r.dropped or getattr(r, "by_model", 0))
        }


def rows_of(folder):
    lines = (folder / "metadata.jsonl").read_text().splitlines()
    return {row["file_name"]: row["text"] for row in map(json.loads, lines)}
