"""What the app keeps in the library, and how little its job does again."""

import contextlib
import dataclasses
import shutil
import sqlite3

import pytest
from conftest import ROOT
from doors import StandInModel, field, type_into

from tf_sglstm.captioning.result import Caption
from tf_sglstm.errors import InputError
from tf_sglstm.library import backlog, decisions, files, indexing, opening
from tf_sglstm.library.run import store_caption
from tf_sglstm.library.schema import SCHEMA, UPGRADES
from tf_sglstm.storage import xmp


def tables_of(connection):
    return sorted(connection.execute("select type, name, sql from sqlite_master"), key=str)


def test_a_library_of_version_3_is_read_as_it_is_and_upgraded_when_written_to(doors, monkeypatch):
    fixture, path = ROOT / "tests/fixtures/library_3", doors.folder / ".sglstm-review/review.sqlite"
    path.parent.mkdir()
    with contextlib.closing(sqlite3.connect(path)) as old:
        old.executescript((fixture / "review.sql").read_text())
    for name in ("a.jpg", "b.jpg"):
        shutil.copy(fixture / name, doors.folder)
    before = path.read_bytes()
    assert doors.caption() == {"a.jpg": "Mine", "b.jpg": ""} and path.read_bytes() == before
    with monkeypatch.context() as patch, pytest.raises(InputError, match="no such table"):
        patch.setitem(UPGRADES, 4, f"{UPGRADES[4]} select * from absent;")  # at its very end
        opening.open_library(doors.folder)
    assert path.read_bytes() == before
    app = doors.app()
    assert app.cards()["a.jpg"]["keywords"] == ["picture"]
    assert [each["text"] for each in app.ask("/api/lost")["lost"]] == ["Of a photo that has gone"]
    assert "Rejected" in app.do("undo") and "picture" in doors.agreed()["b.jpg"]
    (new := sqlite3.connect(":memory:")).executescript(SCHEMA)
    assert tables_of(sqlite3.connect(path)) == tables_of(new)


def test_an_added_keyword_is_exported_and_the_last_word_on_it_counts(doors):
    [photo] = doors.add("a.jpg")
    app = doors.app()

    def after(action, text=""):
        app.do(action, *["a.jpg"] * bool(text), text=text)
        return app.cards()["a.jpg"]["keywords"]

    assert after("remove_keyword", "thing") == ["picture"]
    assert after("add_keywords", " Old  Mill, thing,PICTURE") == ["picture", "thing", "Old Mill"]
    assert after("remove_keyword", "Old Mill") == ["picture", "thing"]
    assert after("undo") == ["picture", "thing", "Old Mill"]
    doors.export()
    assert "Old Mill" in xmp.Xmp(photo.with_suffix(".jpg.xmp").read_bytes()).values(xmp.KEYWORDS)
    for bad in (" , ", "a|b", "x" * 101):
        assert "A keyword needs" in app.do("add_keywords", "a.jpg", text=bad, status=400)


def test_a_writers_answer_stands_in_for_the_model_until_a_reset(doors):
    [photo] = doors.add("a.jpg")
    app, library = doors.app(), opening.open_library(doors.folder)
    shown = app.cards()
    [entry] = library.entries_at([photo])
    decisions.ask_writer(library, entry)
    [[step]] = library.query("select step from answers")
    answer = Caption("Its words.", 0, fit=0.8, writer="big-model")
    decisions.store_answer(library, step, entry.photo, answer)
    assert doors.agreed() == {"a.jpg": "Its words."} and app.cards()["a.jpg"]["keywords"]
    app.do("approve", "a.jpg", cards=shown)  # The page had not yet shown the answer.
    assert app.captions()["a.jpg"] == shown["a.jpg"]["caption"]
    app.do("undo")
    app.ask("/api/change", {"action": "approve", "unread": [shown["a.jpg"]["id"]]})
    assert app.captions()["a.jpg"] == "Its words."
    app.do("reset", "a.jpg")
    assert app.captions()["a.jpg"] == shown["a.jpg"]["caption"]


def test_approving_many_takes_no_unseen_answer_and_no_missing_photo(doors):
    a, b, c = doors.add("a.jpg", "b.jpg", "c.jpg")
    app, library = doors.app(), opening.open_library(doors.folder)
    shown, [entry] = app.cards(), library.entries_at([a])
    decisions.ask_writer(library, entry)
    [[step]] = library.query("select step from answers")
    decisions.store_answer(library, step, entry.photo, Caption("Unseen.", 0, writer="big-model"))
    c.unlink()
    files.mark_missing(library)
    type_into(b.with_suffix(".jpg.xmp"), "Theirs")
    said = app.do("approve", "a.jpg", "b.jpg", cards=shown, unread=[shown["c.jpg"]["id"]])
    assert app.captions()["a.jpg"] == shown["a.jpg"]["caption"]
    assert app.ask("/api/lost")["lost"] == [] and said.startswith("Approved")


def test_photos_that_swap_names_while_they_are_captioned_do_not_swap_captions(doors, monkeypatch):
    doors.add("z.jpg", first=5)
    app, caption = doors.app(), StandInModel.caption
    [a], [b] = doors.add("a.jpg"), doors.add("b.jpg", first=1, dark=True)

    def swap_first(*arguments):
        monkeypatch.setattr(StandInModel, "caption", caption)
        for old, new in ((a, spare := a.with_name("spare")), (b, a), (spare, b)):
            old.rename(new)
        files.Scan(opening.open_library(doors.folder)).sync([a, b])  # as the page causes
        return caption(*arguments)

    monkeypatch.setattr(StandInModel, "caption", swap_first)
    doors.run("review", doors.folder, "--refresh_only")
    meanwhile, right = app.captions(), doors.agreed()
    assert all(meanwhile[name] in ("", right[name]) and right[name] for name in right)


def test_only_captions_with_no_fit_wait_for_one(doors):
    a, _ = doors.add("a.jpg", "b.jpg")
    doors.app()
    [entry] = (library := opening.open_library(doors.folder)).entries_at([a])
    store_caption(library, entry, Caption("a dog", 0), "")
    assert backlog.captions_without_fit(library, 9) == ["A dog."]


def test_the_job_opens_only_what_has_changed(doors, monkeypatch):
    a, b, c = doors.add("a.jpg", "b.v2.jpg", "more/c.jpg")
    doors.export()
    doors.app()
    sync, met = files.Scan.sync, set()
    monkeypatch.setattr(
        files.Scan, "sync", lambda scan, paths: met.update(paths) or sync(scan, paths)
    )

    def looked_at(*flags):
        met.clear()
        doors.run("review", doors.folder, "--refresh_only", *flags)
        return met

    assert looked_at() == set()
    type_into(b.with_suffix(".txt"), "Mine")
    [d] = doors.add("d.jpg", first=9)
    c.rename(moved := c.with_name("moved.jpg"))
    assert looked_at() == {b, d, moved} and looked_at() == set()
    assert doors.app().captions()["b.v2.jpg"] == field(b.with_suffix(".txt"))
    assert looked_at("--noread_writing") == {a, b, d, moved}
    monkeypatch.setattr(indexing, "caption", lambda *_: pytest.fail("It captioned again."))
    assert looked_at() == set()


def test_the_count_of_changed_captions_is_that_of_the_last_change_of_names(doors):
    for seed, kind in enumerate(("cat", "dog")):
        for variant in range(3):
            doors.add(f"{kind}{variant}.jpg", first=seed, variant=variant)
    doors.add(*(f"{number}.jpg" for number in range(20)), first=10)
    app = doors.app()
    for kind, name in (("cat", "Biscuit"), ("dog", "Rex")):
        before = app.captions()
        app.do("teach", f"{kind}0.jpg", f"{kind}1.jpg", text=name)
        changed = app.captions().items() - before.items()
        assert app.ask("/api/status")["changed"] == len(changed) > 0
    app.do("undo")
    assert "already" in app.do("rename", target=app.names()["Biscuit"], text="Biscuit")
    assert "Rex" in app.do("redo")


def test_the_describer_follows_quick_captions_and_takes_those_on_screen_first(doors, monkeypatch):
    described, meanwhile = [], {}

    class SlowModel(StandInModel):
        def __init__(self, config):
            super().__init__(config)
            self.describes, self._style = not config.fast, config.writer.writer_style
            self.fingerprint += f" {self.describes} {self._style}"

        def describe(self, photos, features, settings, hints, _):
            meanwhile.pop(len(described), lambda: None)()
            described.extend(int(photo.stem) for photo in photos)
            return [
                dataclasses.replace(quick, caption=f"A {self._style}.", describer="VLM")
                for quick in self.caption(features, settings, None, hints)
            ]

    def review_early():
        cards = app.cards()
        assert all(card["is_quick"] and "picture" in card["caption"] for card in cards.values())
        assert app.ask("/api/status")["waiting"] == 8
        app.do("approve", "2.jpg", "3.jpg")
        app.ask("/api/details", {"on_screen": [cards[name]["id"] for name in ("7.jpg", "6.jpg")]})

    def stop():
        raise KeyboardInterrupt

    monkeypatch.setattr("tf_sglstm.captioning.pure_captioner.LoadedModel", SlowModel)
    monkeypatch.setattr("tf_sglstm.library.run.DESCRIBED_AT_ONCE", 2)
    doors.add("0.jpg")
    app = doors.app("--fast")
    doors.add(*(f"{number}.jpg" for number in range(1, 8)), first=1)
    assert not described
    meanwhile |= {0: review_early, 4: stop}
    doors.run("review", doors.folder, "--refresh_only", "--nofast", code=130)
    assert described == [0, 1, 7, 6] and app.ask("/api/status")["waiting"] == 2
    captions = doors.app().captions()
    assert described[4:] == [4, 5, 2, 3] and app.ask("/api/status")["changed"] == 0
    assert [name for name, text in captions.items() if text != "A caption."] == ["2.jpg", "3.jpg"]
    assert (
        doors.app("--writer_style=title").captions()["0.jpg"]
        == doors.agreed()["0.jpg"]
        == "A title."
    )
